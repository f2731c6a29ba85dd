"""Runs commands in bubblewrap, with no network, no credential and none of the machine's own files.

Begin at `process.py`, which runs one command. The others each serve it in one way:

    bubblewrap, folders, scripts        What a command can see, and the shell scripts around it.
    limits, usage                       What it may use, and how that is measured.
    online, network, proxy              The way out that only `setup` has.
    image, image_cache, image_fetch     An OCI image as its root.
    trial                               Whether a sandbox can start on this machine.
"""
