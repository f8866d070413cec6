"""A model behind HTTP and a WebSocket, with a page to try it on."""
