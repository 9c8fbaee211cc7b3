"""Tables as researchers save them."""
