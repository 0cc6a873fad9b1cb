#!/bin/sh
# Keeps a published folder in the branch "archive". Run it at the top of a clone:
#
#     sh .github/archive-branch.sh fetch FOLDER    # before archiver changes the folder
#     sh .github/archive-branch.sh push FOLDER     # afterwards
#
# The branch only ever has one commit, so no history keeps what a takedown has removed.
set -eu
action=${1:?Give fetch or push.}
folder=${2:?Give the folder of the archive.}
branch=refs/heads/archive
GIT_DIR=$(git rev-parse --absolute-git-dir)
GIT_INDEX_FILE=$GIT_DIR/archive-index
export GIT_DIR GIT_INDEX_FILE
base_file=$GIT_DIR/archive-base

# The archive is checked by its hashes, so git must not change any line ending.
in_folder() { git -C "$folder" --work-tree=. -c core.autocrlf=false -c core.attributesFile=/dev/null "$@"; }

case $action in
fetch)
    if [ -e "$folder" ]; then
        echo "$folder exists already. Delete it or move it away, so that only the branch's files are in it." >&2
        exit 1
    fi
    rm -f "$GIT_INDEX_FILE" "$base_file"
    found=$(git ls-remote origin "$branch")
    base=
    mkdir -p "$folder"
    if [ -n "$found" ]; then
        git fetch --quiet --no-tags --refmap= origin "$branch"
        base=$(git rev-parse FETCH_HEAD)
        in_folder read-tree --reset -u "$base"
    fi
    echo "$base" >"$base_file"
    ;;
push)
    # A folder that was never fetched may only begin the branch.
    touch "$base_file"
    base=$(cat "$base_file")
    if [ ! -f "$folder/archive/head.json" ]; then
        echo "$folder holds no archive, so the branch stays as it is." >&2
        exit 1
    fi
    in_folder add --all --force -- . ':!archiver-state/unfinished'
    tree=$(git write-tree)
    if [ -z "$base" ] || [ "$tree" != "$(git rev-parse "$base^{tree}")" ]; then
        commit=$(git -c user.name=archiver -c user.email=archiver@invalid commit-tree -m "Publish the archive" "$tree")
        # The lease is a compare-and-swap: the push fails if another run has moved the branch since the fetch.
        git push --quiet --force-with-lease="$branch:$base" origin "$commit:$branch"
        echo "$commit" >"$base_file"
    fi
    ;;
*)
    echo "Give fetch or push." >&2
    exit 2
    ;;
esac
