## Run in the editor, it saves the text of the class's help page as help.txt.
@tool
extends SceneTree


func _initialize() -> void:
	var text := ""
	while not "Method Descriptions" in text:
		await create_timer(2).timeout
		var editor := EditorInterface.get_script_editor()
		for page: RichTextLabel in editor.find_children("*", "RichTextLabel", true, false):
			text += page.get_parsed_text()
		editor.goto_help("class_name:Relaykit")
	FileAccess.open("res://help.txt", FileAccess.WRITE).store_string(text.replace("\u00a0", " "))
	quit()
