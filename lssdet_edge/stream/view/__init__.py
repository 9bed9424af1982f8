"""The live page of `lssdet stream --view`: what it keeps, how it draws pings, and the server."""
