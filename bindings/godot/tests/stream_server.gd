# Sends every peer a numbered reliable message in each frame, until ENet gives that peer up.
# A message also names its peer, and echoes its new inputs. The port is SERVER_PORT.
# warning-ignore-all:return_value_discarded
extends SceneTree

var _peer := NetworkedMultiplayerENet.new()
var _sent := {}
var _inputs := {}


func _initialize() -> void:
	Engine.target_fps = 60
	_peer.server_relay = false
	_peer.set_bind_ip("127.0.0.1")
	_peer.connect("peer_connected", self, "_add")
	_peer.connect("peer_disconnected", self, "_remove")
	if _peer.create_server(int(OS.get_environment("SERVER_PORT"))) != OK:
		quit(1)


func _idle(_delta: float) -> bool:
	_peer.poll()
	while _peer.get_available_packet_count() > 0:
		var sender := _peer.get_packet_peer()
		_inputs[sender].append(_peer.get_var())
	for id in _sent:
		_peer.set_target_peer(id)
		_peer.put_var([id, _sent[id], _inputs[id]])
		_sent[id] += 1
		_inputs[id] = []
	return false


func _add(id: int) -> void:
	_sent[id] = 0
	_inputs[id] = []


func _remove(id: int) -> void:
	_sent.erase(id)
