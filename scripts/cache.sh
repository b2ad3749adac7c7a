# shellcheck shell=bash
# Sourced. What the tests download or build goes into a cache outside git. apt runs against lists of
# its own there, so that source packages, another suite or another architecture need no change to
# the machine's configuration.

cache_dir=${HEAPINSPECT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/heapinspect}

debian_mirror() {
    local mirror
    # shellcheck disable=SC2016 # apt expands these
    mirror=$(apt-get indextargets --format '$(REPO_URI) $(LABEL)' |
        awk '$2 == "Debian" && NF == 2 && !seen++ { print $1 }')
    if [[ -z $mirror ]]; then
        echo "no Debian mirror is configured; run 'apt-get update' on a Debian machine" >&2
        return 1
    fi
    echo "$mirror"
}

# private_apt TYPE SUITE ARCH ARGUMENT...   TYPE is deb or deb-src.
private_apt() {
    local type=$1 suite=$2 arch=$3
    local state=$cache_dir/apt/$type-$suite-$arch
    shift 3
    local options=(-qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state/cache" -o Dir::State::status=/dev/null
        -o APT::Architecture="$arch" -o APT::Architectures="$arch" -o APT::Sandbox::User="$(id -un)")
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    (
        flock 9
        # Lists go stale: a mirror drops a file once its package is superseded.
        if [[ -z $(find "$state" -maxdepth 1 -name fresh -mtime -1) ]]; then
            echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $suite main" \
                >"$state/sources.list"
            apt-get "${options[@]}" update && touch "$state/fresh"
        fi
    ) 9>"$state/lock" >&2
    if [[ $1 == depends ]]; then
        apt-cache "${options[@]:1}" "$@"
    else
        apt-get "${options[@]}" "$@" >&2
    fi
}

# make_once NAME FUNCTION   Prints the folder NAME in the cache. If it is not there yet, FUNCTION
# runs in an empty folder and must leave the content in ./out.
make_once() {
    local result=$cache_dir/$1
    mkdir -p "${result%/*}"
    exec 8>"$result.lock"
    flock 8
    if [[ ! -d $result ]]; then
        echo "preparing $result (once; a minute or more)" >&2
        scratch=$(mktemp -d "$result.XXXXXX")
        trap 'rm -rf "$scratch"' EXIT
        # In the background, so that the test below does not switch off "set -e" inside it.
        (cd "$scratch" && "$2") >"$scratch/log" 2>&1 &
        if ! wait $!; then
            tail -n 30 "$scratch/log" >&2
            return 1
        fi
        mv "$scratch/out" "$result"
    fi
    echo "$result"
}
