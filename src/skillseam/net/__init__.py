"""The way out: the network rule, the proxy, fetching, search and the browser."""
