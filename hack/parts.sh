#!/bin/sh
exec "$(dirname "$0")/bundle.sh"
