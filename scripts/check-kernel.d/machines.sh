# shellcheck shell=bash
# Fetches Debian's arm64 kernels, and boots them. A machine is named 6.1, 6.12, 6.1-kpti or 6.12-kpti.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/traceinject-check-kernel
BOOTS=$BUILT/kernel-boots
PHASES=(steady changing probed)

# Those that the machine loads before it records, and the one that it loads meanwhile.
MODULES=(virtio_pci virtio_blk crc32c_generic ext4)
LATE_MODULE=brd

# Leaves the package's file in the current folder.
download() {
	[ -e "$CACHE/apt/is-set-up" ] || apt_for_arm64 "$CACHE/apt"
	touch "$CACHE/apt/is-set-up"
	say "Fetching $1"
	apt-get -qq -c "$CACHE/apt/apt.conf" download "$1" ||
		die "$1 is not to be had. It takes Debian 12; after an update, remove $CACHE"
}

fetch_kernel() (
	local home=$CACHE/$1 meta=linux-image-$1-arm64

	[ ! -e "$home" ] || return 0
	[ "$1" != 6.1 ] || meta=linux-image-arm64
	rm -rf "$home.part"
	mkdir -p "$home.part"
	cd "$home.part" || exit
	download "$meta"
	dpkg-deb --field "$meta"_*.deb Depends | cut -d' ' -f1 >package
	download "$(cat package)"
	dpkg-deb --extract "$(cat package)"_*.deb .
	rm ./*.deb
	mv "$home.part" "$home"
)

# The debug package is 1 GB, of which only the vmlinux is kept.
fetch_vmlinux() (
	local package

	cd "$CACHE/$1" || exit
	[ ! -e vmlinux ] || return 0
	package=$(cat package)
	download "$package-dbg"
	# tar stops reading once it has the file, which dpkg-deb complains of.
	tar -xO --occurrence -f <(dpkg-deb --fsys-tarfile ./*.deb 2>/dev/null) \
		"./usr/lib/debug/boot/vmlinux-${package#linux-image-}" >vmlinux.part
	rm ./*.deb
	mv vmlinux.part vmlinux
)

# add_program ROOT PATH: copies a file of the guest's packages, and the libraries that it needs.
add_program() {
	local library

	[ ! -e "$1/$2" ] || return 0
	install -D "$CACHE/guest/$2" "$1/$2"
	for library in $(aarch64-linux-gnu-objdump -p "$1/$2" | awk '$1 == "NEEDED" { print $2 }'); do
		add_program "$1" "lib/aarch64-linux-gnu/$library"
	done
}

# add_module VERSION ROOT NAME: unpacks it where perf expects it, and prints that path after those of
# the modules that it needs. One that is built in has no file.
add_module() {
	local file needed

	file=$(cd "$CACHE/$1" && find lib/modules -name "$3.ko*")
	[ -n "$file" ] || return 0
	[ ! -e "$2/${file%.xz}" ] || return 0
	mkdir -p "$2/${file%/*}"
	xz -dcf "$CACHE/$1/$file" >"$2/${file%.xz}"
	for needed in $(sed -zn 's/^depends=//p' "$2/${file%.xz}" | tr ',\0' '  '); do
		add_module "$1" "$2" "$needed"
	done
	echo "/${file%.xz}"
}

# make_root VERSION ROOT
make_root() {
	local module

	mkdir -p "$2"/{proc,sys,dev,disk,tmp}
	add_program "$2" bin/busybox
	add_program "$2" usr/bin/perf
	add_program "$2" lib/ld-linux-aarch64.so.1
	ln -s busybox "$2/bin/sh"
	cp scripts/check-kernel.d/init "$BUILT/tests/programs/system" "$2"
	for module in "${MODULES[@]}"; do
		add_module "$1" "$2" "$module"
	done >"$2/modules"
	# The copy has no signature, whose check would outweigh all the other work.
	aarch64-linux-gnu-objcopy "$2$(add_module "$1" "$2" "$LATE_MODULE")" "$2/late.ko"
}

# Leaves in $BOOTS/MACHINE what perf recorded, the code that ran, and a path for each phase.
boot() (
	local version=${1%-kpti} cpu=max,pauth-impdef=on,sve=off vhe=on paths

	# With KASLR, Linux forces KPTI on a core that lacks E0PD.
	[ "$1" = "$version" ] || cpu=neoverse-n1
	# One kernel runs at EL1, and the other at EL2.
	[ "$version" != 6.1 ] || vhe=off
	paths=$(printf ',to=%s.path' "${PHASES[@]}")

	rm -rf "${BOOTS:?}/$1"
	make_root "$version" "$BOOTS/$1/root"
	cd "$BOOTS/$1" || exit
	(cd root && find . | cpio --quiet --create --format=newc) >initrd
	/sbin/mke2fs -q -t ext4 -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 disk 128M >/dev/null
	# The guest's clock races while it waits for the host, so the disk must not wait for a flush.
	timeout 900 qemu-system-aarch64 -nodefaults -display none -serial file:console -no-reboot \
		-machine "virt,gic-version=3,virtualization=$vhe" -cpu "$cpu" -smp 2 -m 768M \
		-accel tcg,thread=single -icount shift=0,sleep=off \
		-plugin "$BUILT/tests/plugins/log_path.so$paths" \
		-kernel "$CACHE/$version"/boot/vmlinuz-* -initrd initrd \
		-drive file=disk,format=raw,if=virtio,cache=unsafe -append 'quiet panic=-1 cryptomgr.notests'
	/sbin/debugfs -R 'rdump /done .' disk >debugfs.log 2>&1
	[ -d 'done' ] || die "$1 did not finish its work: $(cat console)"
	mv 'done'/* .
	rm -r 'done' disk initrd debugfs.log
	if grep -q 'detected: Kernel page table isolation' kernel.log; then
		[ "$1" != "$version" ] || die "$1 has KPTI"
	else
		[ "$1" = "$version" ] || die "$1 has no KPTI"
	fi
	touch booted
)
