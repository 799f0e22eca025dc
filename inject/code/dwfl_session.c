#include "inject/code/dwfl_session.h"

/* libdw gets the image's own bytes: its mapping of a file that shrinks would raise SIGBUS. */
static int find_elf(Dwfl_Module *module, void **session, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	const struct image *image = ((struct dwfl_session *)*session)->image;

	(void)module, (void)name, (void)base;
	*path = NULL;
	*elf = elf_memory((char *)image->bytes, image->size);
	return -1;
}

static int find_no_debug_file(Dwfl_Module *module, void **session, const char *name,
			      Dwarf_Addr base, const char *file, const char *link,
			      GElf_Word checksum, char **path)
{
	(void)module, (void)session, (void)name, (void)base, (void)file, (void)link, (void)checksum;
	*path = NULL;
	return -1;
}

/* By name, as a separate debug file may number its sections otherwise. */
static int place_section(Dwfl_Module *module, void **session, const char *module_name,
			 Dwarf_Addr base, const char *name, GElf_Word number,
			 const GElf_Shdr *header, Dwarf_Addr *address)
{
	const struct image *linked = ((struct dwfl_session *)*session)->linked;
	GElf_Shdr found;
	size_t index;

	(void)module, (void)module_name, (void)base, (void)number, (void)header;
	*address = (Dwarf_Addr)-1;
	if (!linked)
		return DWARF_CB_OK;
	pthread_mutex_lock(&linked->object->lock);
	if (image_section(linked->object, name, &found, &index) && linked->section_addresses[index])
		*address = linked->section_addresses[index];
	pthread_mutex_unlock(&linked->object->lock);
	return DWARF_CB_OK;
}

Dwfl_Module *dwfl_session_begin(struct dwfl_session *session)
{
	static const Dwfl_Callbacks callbacks = { find_elf, find_no_debug_file, place_section,
						  NULL };
	Dwfl_Module *module;
	void **context;

	session->dwfl = dwfl_begin(&callbacks);
	module = session->dwfl ? dwfl_report_module(session->dwfl, "", 0, UINT64_MAX) : NULL;
	if (!module)
		give_up("out of memory");
	dwfl_report_end(session->dwfl, NULL, NULL);
	dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
	*context = session;
	return module;
}
