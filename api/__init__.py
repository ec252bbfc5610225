"""The public functions. `egg_triton` exports them, with those of the plug-in and of `measure`."""
