using System;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Reflection;
using UnityEditor;
using static Relaykit.Tests.Runner;

namespace Relaykit.Tests
{
    internal static class PackageTests
    {
        public static void TheEditorDisposesWhatScriptsForgot()
        {
            Send(typeof(EditorCleanup), null, "Subscribe");
            Action stopPlaying = () => EditorApplication.Change(PlayModeStateChange.EnteredEditMode);
            foreach (Action moment in new[] { stopPlaying, AssemblyReloadEvents.Reload, EditorApplication.Quit })
            {
                var socket = new RelaySocket(new Router());
                EditorApplication.Change(PlayModeStateChange.ExitingPlayMode);
                Expect(!socket.IsClosed);
                moment();
                Expect(socket.IsClosed);
            }
        }

        public static void TheSamplePingsAndJoins()
        {
            using (var lab = new Lab("--beacon near=10ms --locations locations.json"))
            using (var udp = new UdpClient(new IPEndPoint(IPAddress.Loopback, 0)))
            {
                var match = new RelayedMatch { AllowReordering = true };
                var state = ConnectionState.NoDetails;
                match.StateChanged += (changed, reason) => state = changed;
                string latencies = null;
                match.RegionsMeasured += json => latencies = json;
                match.MeasureRegions(File.ReadAllText("locations.json"));
                IPEndPoint server = match.Join(lab.Details);
                Expect(Eventually(() =>
                {
                    Send(typeof(RelayedMatch), match, "Update");
                    udp.Send(new byte[] { 7 }, 1, server);
                    return latencies != null && udp.Available > 0 && state == ConnectionState.Connected;
                }));
                Expect(latencies.Contains("near") && udp.Receive(ref server)[0] == 7 && match.GetRelays().Length > 0);
                Expect(match.GetStatus().State == state && match.GetStatus().Reason == StateReason.None);
                Library.DisposeAll();
                Send(typeof(RelayedMatch), match, "Update");
                Send(typeof(RelayedMatch), match, "OnDestroy");
            }
        }

        private static void Send(Type type, object target, string message)
        {
            type.GetMethod(message, BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance).Invoke(target, null);
        }
    }
}
