using System;
using System.Net;
using Relaykit;
using UnityEngine;

/// <summary>Pings the regions, then opens a relayed port for whichever UDP transport the game uses.</summary>
public sealed class RelayedMatch : MonoBehaviour
{
    /// <summary>For the next Join: the game doesn't mind packets out of order, so all relays take turns.</summary>
    public bool AllowReordering;

    private RegionPing ping;
    private Router router;
    private Forwarder forwarder;

    /// <summary>Gives StartMatchmaking's LatencyInMs, for your backend.</summary>
    public event Action<string> RegionsMeasured;

    /// <summary>Fetch fresh details from your backend, and pass them to Refresh.</summary>
    public event Action RefreshDue;

    /// <summary>The status has another state or reason.</summary>
    public event Action<ConnectionState, StateReason> StateChanged;

    /// <summary>Gives every event, such as a native session's Resumed and Closed.</summary>
    public event Action<RouterEvent> RouterEventRaised;

    public void MeasureRegions(string locationsJson)
    {
        ping?.Dispose();
        ping = null;
        using (var locations = new Locations())
        {
            locations.AddJson(locationsJson);
            ping = new RegionPing(locations);
        }
    }

    /// <summary>Returns the address to give your transport in place of the server's.</summary>
    public IPEndPoint Join(string detailsJson, RouterConfig config = null)
    {
        Leave();
        router = new Router(config ?? new RouterConfig { AllowReordering = AllowReordering });
        router.UpdateJson(detailsJson);
        forwarder = new Forwarder(router);
        return forwarder.LocalAddress.ToEndPoint();
    }

    public void Refresh(string detailsJson) => router?.UpdateJson(detailsJson);

    /// <summary>The state, what is wrong, and the relay in use, for your connection screen.</summary>
    public ConnectionStatus GetStatus() => router?.GetStatus() ?? default(ConnectionStatus);

    /// <summary>Each relay's health, and in a native session its round trip, jitter and loss.</summary>
    public EndpointStats[] GetRelays() => router?.GetEndpoints() ?? Array.Empty<EndpointStats>();

    public void Leave()
    {
        forwarder?.Dispose();
        router?.Dispose();
        forwarder = null;
        router = null;
    }

    private void Update()
    {
        // In the editor, the package disposes everything just before scripts reload.
        if (ping != null && !ping.IsClosed && ping.IsFinished)
        {
            string latencies = ping.GetLatencyInMsJson();
            ping.Dispose();
            RegionsMeasured?.Invoke(latencies);
        }
        while (router != null && !router.IsClosed && router.PollEvent(out RouterEvent routerEvent))
        {
            if (routerEvent.Kind == EventKind.RefreshDue) RefreshDue?.Invoke();
            if (routerEvent.Kind == EventKind.StateChanged) StateChanged?.Invoke(routerEvent.State, routerEvent.StateReason);
            RouterEventRaised?.Invoke(routerEvent);
        }
    }

    private void OnDestroy()
    {
        ping?.Dispose();
        Leave();
    }
}
