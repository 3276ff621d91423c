//! The Godot 4 extension. It translates between GDScript and the library, and decides nothing.

mod connection;
mod node;

#[allow(unsafe_code)]
mod entry {
    use godot::prelude::*;

    struct Extension;

    // SAFETY: Godot calls the extension on its main thread, and the library's threads never call Godot.
    #[gdextension]
    unsafe impl ExtensionLibrary for Extension {}
}
