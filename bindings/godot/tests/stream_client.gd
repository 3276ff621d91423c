# Plays with stream_server.gd at SERVER_PORT until it is killed. It quits if a message or an echoed
# input is missing, out of order or another connection's.
# warning-ignore-all:return_value_discarded
extends SceneTree

var _peer := NetworkedMultiplayerENet.new()
var _sent := 0
var _messages := 0
var _echoes := 0


func _initialize() -> void:
	Engine.target_fps = 60
	_peer.connect("connection_succeeded", self, "_say", ["connected"])
	_peer.connect("connection_failed", self, "_fail", ["no answer"])
	_peer.connect("server_disconnected", self, "_fail", ["the connection is lost"])
	_say("connecting")
	if _peer.create_client("127.0.0.1", int(OS.get_environment("SERVER_PORT"))) != OK:
		_fail("no socket")


func _idle(_delta: float) -> bool:
	_peer.poll()
	if _peer.get_connection_status() != NetworkedMultiplayerPeer.CONNECTION_CONNECTED:
		return false
	var id := _peer.get_unique_id()
	_peer.set_target_peer(NetworkedMultiplayerPeer.TARGET_PEER_SERVER)
	_peer.put_var([id, _sent])
	_sent += 1
	while _peer.get_available_packet_count() > 0:
		var message: Array = _peer.get_var()
		if message.slice(0, 1) != [id, _messages]:
			return _fail("expected message %s, and got %s" % [[id, _messages], message])
		_messages += 1
		for echo in message[2]:
			if echo != [id, _echoes]:
				return _fail("expected echo %s, and got %s" % [[id, _echoes], echo])
			_echoes += 1
			_say("received %d." % _echoes)
	return false


func _say(line: String) -> void:
	printerr(line)


func _fail(why: String) -> bool:
	_say(why)
	quit(1)
	return true
