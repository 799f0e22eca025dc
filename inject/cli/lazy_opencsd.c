/*
 * The command links these in OpenCSD's place, and loads it at the first call. Most recordings never
 * need it, and binding it and the C++ run time would double the command's start-up time.
 */
#include <dlfcn.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <opencsd/ocsd_if_version.h>
#include <pthread.h>
#include <stdio.h>

#include "base/alloc.h"

static struct opencsd {
	__typeof__(ocsd_def_errlog_init) *ocsd_def_errlog_init;
	__typeof__(ocsd_create_dcd_tree) *ocsd_create_dcd_tree;
	__typeof__(ocsd_destroy_dcd_tree) *ocsd_destroy_dcd_tree;
	__typeof__(ocsd_dt_create_decoder) *ocsd_dt_create_decoder;
	__typeof__(ocsd_dt_set_gen_elem_outfn) *ocsd_dt_set_gen_elem_outfn;
	__typeof__(ocsd_dt_add_callback_mem_acc) *ocsd_dt_add_callback_mem_acc;
	__typeof__(ocsd_dt_attach_packet_callback) *ocsd_dt_attach_packet_callback;
	__typeof__(ocsd_dt_process_data) *ocsd_dt_process_data;
} functions;

static void *loaded(void *result)
{
	char message[512];

	if (result)
		return result;
	snprintf(message, sizeof(message), "cannot load OpenCSD, which this trace needs: %s",
		 dlerror());
	give_up(message);
}

#define FIND(library, name) (functions.name = (__typeof__(name) *)loaded(dlsym(library, #name)))

static void load(void)
{
	char *name = xprintf("libopencsd_c_api.so.%d", OCSD_VER_MAJOR);
	void *library = loaded(dlopen(name, RTLD_LAZY));

	free(name);
	FIND(library, ocsd_def_errlog_init);
	FIND(library, ocsd_create_dcd_tree);
	FIND(library, ocsd_destroy_dcd_tree);
	FIND(library, ocsd_dt_create_decoder);
	FIND(library, ocsd_dt_set_gen_elem_outfn);
	FIND(library, ocsd_dt_add_callback_mem_acc);
	FIND(library, ocsd_dt_attach_packet_callback);
	FIND(library, ocsd_dt_process_data);
}

static const struct opencsd *opencsd(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return &functions;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header is not ours */

ocsd_err_t ocsd_def_errlog_init(ocsd_err_severity_t verbosity, int create_output_logger)
{
	return opencsd()->ocsd_def_errlog_init(verbosity, create_output_logger);
}

dcd_tree_handle_t ocsd_create_dcd_tree(ocsd_dcd_tree_src_t source, uint32_t flags)
{
	return opencsd()->ocsd_create_dcd_tree(source, flags);
}

void ocsd_destroy_dcd_tree(dcd_tree_handle_t tree)
{
	opencsd()->ocsd_destroy_dcd_tree(tree);
}

ocsd_err_t ocsd_dt_create_decoder(dcd_tree_handle_t tree, const char *name, int flags,
				  const void *config, unsigned char *id)
{
	return opencsd()->ocsd_dt_create_decoder(tree, name, flags, config, id);
}

ocsd_err_t ocsd_dt_set_gen_elem_outfn(dcd_tree_handle_t tree, FnTraceElemIn callback,
				      const void *context)
{
	return opencsd()->ocsd_dt_set_gen_elem_outfn(tree, callback, context);
}

ocsd_err_t ocsd_dt_add_callback_mem_acc(dcd_tree_handle_t tree, ocsd_vaddr_t first,
					ocsd_vaddr_t last, ocsd_mem_space_acc_t space,
					Fn_MemAcc_CB callback, const void *context)
{
	return opencsd()->ocsd_dt_add_callback_mem_acc(tree, first, last, space, callback, context);
}

ocsd_err_t ocsd_dt_attach_packet_callback(dcd_tree_handle_t tree, unsigned char id,
					  ocsd_c_api_cb_types type, void *callback,
					  const void *context)
{
	return opencsd()->ocsd_dt_attach_packet_callback(tree, id, type, callback, context);
}

ocsd_datapath_resp_t ocsd_dt_process_data(dcd_tree_handle_t tree, ocsd_datapath_op_t operation,
					  ocsd_trc_index_t index, uint32_t size,
					  const uint8_t *bytes, uint32_t *used)
{
	return opencsd()->ocsd_dt_process_data(tree, operation, index, size, bytes, used);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
