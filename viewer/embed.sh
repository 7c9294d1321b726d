#!/bin/sh
# Usage: embed.sh FILE...
# Prints the C source of page_files[], which viewer/page.h declares.
set -eu
echo '#include "viewer/page.h"'
number=0
for file in "$@"; do
    echo "static const unsigned char file$((number += 1))[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '};'
done
echo 'const struct page_file page_files[] = {'
number=0
for file in "$@"; do
    echo "{\"${file##*/}\", file$((number += 1)), sizeof file$number},"
done
echo '{0}};'
