# shellcheck shell=sh
# Functions that the scripts in this folder share.

step() { printf '\n== %s\n' "$*"; }

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages listed in $1 that are missing.
install_packages() {
	if ! command -v dpkg-query >/dev/null; then
		echo "Not a Debian system: nothing is installed, and tests that lack their tools are skipped. Needed:$1" >&2
		return
	fi
	missing=
	for package in $1; do
		if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
			missing="$missing $package"
		fi
	done
	if [ -n "$missing" ]; then
		step "install$missing"
		as_root apt-get update -q
		# shellcheck disable=SC2086 # one word for each package
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $missing
	fi
}
