# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the checkout.
#
# BUILD names the build folder (build), JOBS the number of parallel jobs (all cores).

set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."

BUILD=${BUILD:-build}
JOBS=${JOBS:-$(nproc)}
# Make gets BUILD as it was spelled, since its dependency files repeat the spelling.
BUILT=$(realpath -m "$BUILD")
export BUILD JOBS

say() {
	printf '\n== %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# Prints the calling script's opening comment.
usage() {
	sed -n '2,/^$/s/^# \?//p' "scripts/${0##*/}"
}

# Prints a command, then runs it.
show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

build() {
	make -s -j"$JOBS" BUILD="$BUILD" "$@"
}

# Makes an empty folder under the build folder, and prints its absolute path.
fresh_folder() {
	rm -rf "${BUILT:?}/$1"
	mkdir -p "$BUILT/$1"
	echo "$BUILT/$1"
}

has_command() {
	command -v "$1" >/dev/null
}

has_header() {
	# shellcheck disable=SC2086 # both are lists of words, as for make
	${CC:-cc} ${CPPFLAGS:-} -E -include "$1" -x c /dev/null
}

# Ubuntu's perf is a wrapper that refuses to run unless it matches the kernel. Reading files
# needs no such match.
has_perf() {
	local real

	for real in "${PERF:-perf}" /usr/lib/linux-tools/*/perf; do
		if "$real" --version >/dev/null 2>&1; then
			export PERF=$real
			return
		fi
	done
	return 1
}

# Asks for the thing itself where it can, so that it counts however it was installed.
has_package() {
	case $1 in
	gcc) has_command "${CC:-cc}" ;;
	libc6-dev) [ -e /usr/include/stdio.h ] ;;
	zlib1g-dev) pkg-config --exists zlib ;;
	libjson-c-dev) pkg-config --exists json-c ;;
	libminizip-dev) pkg-config --exists minizip ;;
	libiberty-dev) has_header libiberty/demangle.h || has_header demangle.h ;;
	libopencsd-dev) has_header opencsd/c_api/opencsd_c_api.h ;;
	libclang-rt-dev) compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.tsan*" ;;
	lib*-dev | check) pkg-config --exists "${1%-dev}" ;;
	linux-perf | linux-tools-generic) has_perf ;;
	gcc-11-aarch64-linux-gnu) has_command aarch64-linux-gnu-gcc-11 ;;
	g++-aarch64-linux-gnu) has_command aarch64-linux-gnu-g++ ;;
	protobuf-c-compiler) has_command protoc-c ;;
	lld) has_command ld.lld ;;
	gcc-aarch64-linux-gnu) has_command aarch64-linux-gnu-gcc ;;
	libc6-dev-arm64-cross) [ -e "$(aarch64-linux-gnu-gcc -print-file-name=libc.a)" ] ;;
	golang-go) has_command go ;;
	qemu-user) has_command qemu-aarch64 ;;
	qemu-system-arm) has_command qemu-system-aarch64 ;;
	e2fsprogs) [ -x /sbin/debugfs ] ;;
	xz-utils) has_command xz ;;
	time) type -P time ;;
	autofdo | bolt-19 | bolt-22 | llvm-19 | llvm-22 | dpkg-dev | libopencsd-bin | fonts-*)
		dpkg-query -W -f '${db:Status-Status}' "$1" | grep -x installed
		;;
	*) has_command "$1" ;;
	esac >/dev/null 2>&1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of these Debian packages that the machine lacks.
need() {
	local package missing=()

	for package; do
		has_package "$package" || missing+=("$package")
	done
	[ ${#missing[@]} != 0 ] || return 0
	has_command apt-get || die "install what Debian calls: ${missing[*]}"
	[ "$(id -u)" = 0 ] || has_command sudo || die "as root, run: apt-get install ${missing[*]}"

	say "Installing ${missing[*]}"
	# An unrelated source that is broken should not stop the installation.
	as_root apt-get -qq update || true
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq install --no-install-recommends "${missing[@]}"
	has_perf || true
}

library_packages() {
	sed -n 's/^LIBRARIES *:= *//p' Makefile |
		sed 's/\bzlib\b/zlib1g/; s/$/ libopencsd libiberty/; s/[^ ]\+/&-dev/g'
}

product_packages() {
	echo gcc libc6-dev make pkg-config "$(library_packages)" libdebuginfod-dev protobuf-c-compiler
}

# What making a capture and reading the result take.
capture_packages() {
	if grep -qsE '^ID(_LIKE)?=.*ubuntu' /etc/os-release; then
		echo linux-tools-generic
	else
		echo linux-perf
	fi
	echo qemu-user
	# On arm64 the native compiler answers to the cross-compiler's name.
	[ "$(uname -m)" = aarch64 ] || echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross
}

# Installs what building and making captures need, and these packages too.
set_up() {
	# shellcheck disable=SC2046 # the lists are meant to be split
	need $(product_packages) $(capture_packages) "$@"
	if [ "$(uname -m)" = aarch64 ]; then
		export QEMU_LD_PREFIX=${QEMU_LD_PREFIX:-/}
	fi
}

# shellcheck disable=SC2120 # more packages are optional
set_up_tests() {
	set_up check libjson-c-dev jq zstd xz-utils gzip bzip2 "$@"
}

# Gives apt a state of its own in this folder, for arm64. It takes `-c FOLDER/apt.conf` to use it.
apt_for_arm64() {
	local state=$1

	mkdir -p "$state/lists/partial" "$state/archives/partial"
	: >"$state/status"
	cat >"$state/apt.conf" <<-END
		#clear APT::Architectures;
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
		APT::Architecture "arm64";
		APT::Architectures { "arm64"; };
		APT::Sandbox::User "$(id -un)";
		Dir::State "$state";
		Dir::State::status "$state/status";
		Dir::Cache "$state";
		Debug::NoLocking "true";
	END
	# A source without arm64 is no obstacle.
	apt-get -qq -c "$state/apt.conf" update || true
}

# arm64_sysroot FOLDER PACKAGE...: unpacks these there, unless that has been done. They come from
# the machine's apt sources, which must carry arm64 as Debian's do.
arm64_sysroot() {
	local sysroot=$1 state package link

	shift
	[ "$(cat "$sysroot/packages" 2>/dev/null)" != "$*" ] || return 0
	say "Fetching for arm64: $*"
	state=$(fresh_folder arm64-apt)
	apt_for_arm64 "$state"
	apt-get -qq -c "$state/apt.conf" install --download-only --no-install-recommends libc6-dev "$@"
	rm -rf "$sysroot"
	mkdir -p "$sysroot/usr/lib"
	ln -s usr/lib "$sysroot/lib"
	for package in "$state"/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$sysroot"
	done
	# Absolute links would lead out of the sysroot.
	find "$sysroot" -type l -lname '/*' | while read -r link; do
		ln -sfnr "$sysroot$(readlink "$link")" "$link"
	done
	rm -rf "$state"
	echo "$*" >"$sysroot/packages"
}

# Builds these targets for arm64, in $BUILD/arm64. The programs run with `on_arm64`.
cross_build() {
	local sysroot=$BUILT/arm64-sysroot packages
	local libraries=$sysroot/usr/lib/aarch64-linux-gnu

	read -ra packages < <(library_packages)
	arm64_sysroot "$sysroot" "${packages[@]}" check libjson-c-dev
	PKG_CONFIG_SYSROOT_DIR=$sysroot \
		PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$sysroot/usr/share/pkgconfig \
		build BUILD="$BUILD/arm64" CC="aarch64-linux-gnu-gcc --sysroot=$sysroot" WERROR=1 \
		LDFLAGS="-L$libraries -Wl,-rpath-link,$libraries" "$@"
}

on_arm64() {
	qemu-aarch64 -L "$BUILT/arm64-sysroot" "$@"
}

# Runs an arm64 program of tests/programs under emulation: record_run NAME OUT.run [ARGUMENT]
# The run names the program by path, so it gets a copy that rebuilding leaves alone.
record_run() {
	local copy

	copy=$(realpath -m "${2%.run}")
	cp "$BUILT/tests/programs/$1" "$copy"
	"$BUILT/tests/mkcapture" run -o "$2" "$copy" "${@:3}"
}

# Prints the names of the test suites in these source files.
suites_in() {
	sed -nE 's/^TEST(_LOOP|_WITH)?\((\w+),.*/\2/p' "$@" | sort -u
}

if [ "${1:-}" = --help ] || [ "${1:-}" = -h ]; then
	usage
	exit
fi
