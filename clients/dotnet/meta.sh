#!/usr/bin/env bash
# Unity ignores a package's asset that has no .meta file. This writes those that are missing, and with --check only
# lists them, and any whose asset is gone. A new GUID follows from the path; keep a .meta file when its asset moves.
set -euo pipefail
cd "$(dirname "$0")/../unity"

status=0
while IFS= read -r -d '' path; do
    if [[ $path == *.meta ]]; then
        [[ -e ${path%.meta} ]] || { echo "$path has no asset: delete it" >&2; status=1; }
    elif [[ -e $path.meta ]]; then
        continue
    elif [[ ${1-} == --check ]]; then
        echo "$path has no .meta file: run clients/dotnet/meta.sh" >&2
        status=1
    else
        guid=$(printf 'roomcast/%s' "$path" | git hash-object --stdin | cut -c 1-32)
        printf 'fileFormatVersion: 2\nguid: %s\n' "$guid" >"$path.meta"
        [[ ! -d $path ]] || echo 'folderAsset: yes' >>"$path.meta"
    fi
done < <(find . -mindepth 1 ! -name '*~' ! -name '.*' -print0)
exit "$status"
