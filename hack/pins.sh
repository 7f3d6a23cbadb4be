# shellcheck shell=bash disable=SC2034
# Reads internal/pins/pins.txt: pin has each version by name, and image each image's full name.
declare -A pin image
while read -r name version source _; do
	pin[$name]=$version
	[[ $source != image:* ]] || image[$name]=${source#image:}:$version
done < <(grep '^[a-z]' "$(dirname "${BASH_SOURCE[0]}")/../internal/pins/pins.txt")
unset name version source
