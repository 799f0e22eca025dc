/*
 * A plugin for qemu-aarch64 that writes the address of each instruction that accesses memory, and
 * that of its data, as two 64-bit words. The program has one thread.
 *
 *	-plugin log_accesses.so,to=FILE
 */
#include <stdio.h>
#include <string.h>

#include "tests/plugins/qemu_plugin.h"

int qemu_plugin_version = 1;

static FILE *out;

static void log_access(unsigned cpu, uint32_t details, uint64_t address, void *instruction)
{
	(void)cpu, (void)details;
	fwrite((uint64_t[]){ (uintptr_t)instruction, address }, sizeof(uint64_t), 2, out);
}

static void translate(uint64_t id, struct qemu_plugin_tb *block)
{
	(void)id;
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);

		qemu_plugin_register_vcpu_mem_cb(insn, log_access, 0, QEMU_READS_AND_WRITES,
						 (void *)(uintptr_t)qemu_plugin_insn_vaddr(insn));
	}
}

static void finish(uint64_t id, void *data)
{
	(void)id, (void)data;
	fflush(out);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	(void)info;
	out = argc == 1 && strncmp(argv[0], "to=", 3) == 0 ? fopen(argv[0] + 3, "w") : NULL;
	if (!out)
		return -1;
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	qemu_plugin_register_atexit_cb(id, finish, NULL);
	return 0;
}
