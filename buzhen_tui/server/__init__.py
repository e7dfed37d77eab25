"""The background process of a project: wires the engine up and serves its socket."""
