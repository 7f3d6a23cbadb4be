#!/usr/bin/env bash
# The part of `make docs-check` that building the site does not cover: the
# generated pages match the code, and the README's links lead somewhere.
set -euo pipefail
cd "$(dirname "$0")/.."

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
failed=0
fail() { echo "$1" >&2 && failed=1; }

go test ./pkg/cli -run '^TestReference$' -count 1 -reference "$fresh"
for page in "$fresh"/*; do
  kept=site/content/${page##*/}
  diff -u "$kept" "$page" || fail "$kept is stale. Run: make docs"
done

for file in *.md; do
  [ -e "$file" ] || continue
  while read -r link; do
    path=${link%%#*}
    if [ ! -e "${path:-$file}" ]; then
      fail "$file: broken link $link: no such file"
    elif [[ $link == site/content/*.md#* ]] && ! grep -qF "id=\"${link#*#}\"" "site/public/$(basename "$path" .md).html"; then
      fail "$file: broken link $link: no such heading"
    fi
  done < <(grep -oE '\]\([^):]+\)' "$file" | sed -E 's/^\]\(|\)$//g')
done
exit $failed
