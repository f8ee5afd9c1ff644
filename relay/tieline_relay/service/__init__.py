"""The relay process: one listener that carries for many meshes and reads nothing."""
