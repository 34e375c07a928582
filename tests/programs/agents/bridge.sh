#!/bin/sh
# Usage: bridge.sh URL. A stdio MCP server that passes each message to an HTTP
# one, through the proxy. It stops at once if it was given no proxy.
set -eu
proxy=${http_proxy:?}

while read -r message; do
    curl -sS --proxy "$proxy" --noproxy '' --data-raw "$message" "$1" | sed -n 's/^data: //p'
done
