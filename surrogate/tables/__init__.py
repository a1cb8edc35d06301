"""Tables that users hand over: points to predict at, and runs made elsewhere."""
