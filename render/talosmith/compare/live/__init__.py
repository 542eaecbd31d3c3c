"""Git against a live object: what the server and its controllers do to an object is not drift."""
