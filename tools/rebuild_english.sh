#!/usr/bin/env bash
# Rebuild the cipher solver's English model:  tools/rebuild_english.sh war_and_peace.txt /usr/share/dict/scowl
# The book is Project Gutenberg's number 2600 without its header and licence. The folder is Debian's `scowl`.
set -euo pipefail
book=$1 scowl=$2 lists=$(mktemp -d)
trap 'rm -r "$lists"' EXIT
options=()
shopt -s extglob
for size in 10 20 35 '@(40|50)'; do
    list=$lists/${#options[@]}
    cat "$scowl"/@(english|american|british)-@(words|upper|proper-names).$size > "$list"
    options+=(--words "$list")
done
python -m mixwell decipher --corpus "$book" --alphabet abcdefghijklmnopqrstuvwxyz "${options[@]}" \
    --save-model "$(dirname "$0")/../src/mixwell/cipher/english.mixwell"
