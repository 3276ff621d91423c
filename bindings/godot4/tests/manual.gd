## Joins and leaves with the script in docs/godot.md, which the check saves as relay.gd.
extends SceneTree


func _initialize() -> void:
	await process_frame
	var relay: Relaykit = load("res://relay.gd").new()
	root.add_child(relay)
	relay.refresh_interval = 1
	relay.join()
	await get_multiplayer().connected_to_server
	await relay.refresh_due
	var peer := get_multiplayer().multiplayer_peer
	root.remove_child(relay)
	assert(peer.get_connection_status() == MultiplayerPeer.CONNECTION_DISCONNECTED)
	assert(relay.get_port() == 0 and relay.get_last_error() == "")
	relay.queue_free()
	quit()
