## With `-- --server`, an echo server that knows nothing of relays. Otherwise its client, which
## reads details.json in place of asking a backend.
extends Node

const SERVER_PORT := 7777

@onready var _relay: Relaykit = $Relay
@onready var _label: Label = $Status


func _ready() -> void:
	var peer := ENetMultiplayerPeer.new()
	var error: Error
	if "--server" in OS.get_cmdline_user_args():
		peer.set_bind_ip("127.0.0.1")
		error = peer.create_server(SERVER_PORT)
	else:
		error = _join(peer)
	if error != OK:
		printerr("can't start: %s. %s" % [error_string(error), _relay.get_last_error()])
		get_tree().quit(1)
		return
	multiplayer.multiplayer_peer = peer


func _join(peer: ENetMultiplayerPeer) -> Error:
	_relay.refresh_due.connect(func() -> void: _relay.refresh(_fetch_details()))
	($Timer as Timer).timeout.connect(_tick)
	# Before the relay closes, so that the server is told.
	_relay.tree_exiting.connect(peer.close)
	var error := _relay.open(_fetch_details())
	return peer.create_client("127.0.0.1", _relay.get_port()) if error == OK else error


func _fetch_details() -> String:
	if not FileAccess.file_exists("res://details.json"):
		printerr("the project has no details.json: have the lab write one")
	return FileAccess.get_file_as_string("res://details.json")


func _tick() -> void:
	_label.text = "{text}, by {relay}".format(_relay.get_status())
	if not multiplayer.get_peers().is_empty():
		_ask.rpc_id(1, Time.get_ticks_msec())


@rpc("any_peer", "reliable")
func _ask(sent_ms: int) -> void:
	_answer.rpc_id(multiplayer.get_remote_sender_id(), sent_ms)


@rpc("reliable")
func _answer(sent_ms: int) -> void:
	print("echo after %d ms: %s" % [Time.get_ticks_msec() - sent_ms, _label.text])
