#include "decode/etm/opencsd/elements.h"

#include <string.h>

static enum instruction_kind kind_of(const ocsd_generic_trace_elem *range)
{
	bool links = range->last_i_subtype == OCSD_S_INSTR_BR_LINK;

	if (range->last_i_type == OCSD_INSTR_OTHER)
		return KIND_PLAIN;
	if (range->last_i_type == OCSD_INSTR_BR)
		return links ? KIND_CALL : range->last_instr_cond ? KIND_CONDITIONAL : KIND_JUMP;
	if (range->last_i_type != OCSD_INSTR_BR_INDIRECT)
		return KIND_WAYPOINT;
	if (range->last_i_subtype == OCSD_S_INSTR_V8_ERET)
		return KIND_EXCEPTION_RETURN;
	if (range->last_i_subtype == OCSD_S_INSTR_NONE)
		return KIND_INDIRECT_JUMP;
	return links ? KIND_INDIRECT_CALL : KIND_RETURN;
}

/* The code at `address` if `size` bytes of it are there, else NULL. */
static const uint8_t *code_at(struct translator *translator, uint64_t address, unsigned size)
{
	const struct code_region *region =
		&region_cache_find(&translator->regions, address)->region;
	uint64_t offset = address - region->start;

	return region->code && region->size - offset >= size
		       ? region_read(region, (uint32_t)offset, size)
		       : NULL;
}

uint32_t translator_read(struct translator *translator, uint64_t address, uint32_t wanted,
			 uint8_t *buffer)
{
	const struct code_region *region =
		&region_cache_find(&translator->regions, address)->region;
	uint32_t offset = (uint32_t)(address - region->start);
	uint32_t size = wanted < region->size - offset ? wanted : region->size - offset;
	const struct patch *patch;

	if (!region->code)
		return 0;
	/* Only the native decoder can work out what a patch site held. */
	patch = patches_within(region->patches, region->code + offset,
			       region->code + offset + size);
	if (patch)
		size = (uint32_t)(patch->at - (region->code + offset));
	memcpy(buffer, region_read(region, offset, size), size);
	/* 1.3.3 would walk past them, into code that never ran. It forgets code at each context. */
	if (translator->is_in_a64)
		a64_replace_recent_branches(buffer, size);
	/* The library reads four bytes even for a 16-bit instruction at the very end. */
	if (size == 2 && wanted >= 4 && t32_size_at(buffer) == 2) {
		buffer[size++] = 0;
		buffer[size++] = 0;
	}
	return size;
}

static void lose(struct translator *translator, uint64_t index)
{
	translator->lost = etm_has_v4_packets(translator->regions.config);
	translator->lost_index = index;
	translator->expected = 0;
}

void translate_gap(struct translator *translator, uint64_t index, enum gap_reason reason)
{
	flow_add_gap(translator->regions.flow, reason,
		     translator->paused_at ? translator->paused_at : translator->expected);
	translator->paused_at = 0;
	region_cache_time_passes(&translator->regions);
	lose(translator, index);
}

static void code_gap(struct translator *translator, uint64_t index, enum gap_reason reason,
		     uint64_t address)
{
	region_cache_add_code_gap(&translator->regions, reason, address);
	lose(translator, index);
}

static void on_unreadable_code(struct translator *translator, uint64_t index, uint64_t address)
{
	const struct code_region *region =
		&region_cache_find(&translator->regions, address)->region;

	if (region_patch_at(region, address))
		region_cache_add_undecided_gap(&translator->regions, PASSES_UNKNOWN);
	else
		region_cache_add_code_gap(&translator->regions, GAP_MISSING_CODE, address);
	lose(translator, index);
}

/* How many instructions of one size start at `code`, within `bytes`. */
static uint64_t count_alike(const uint8_t *code, uint64_t bytes, unsigned size)
{
	uint64_t count = 1;

	while ((count + 1) * size <= bytes && t32_size_at(code + count * size) == size)
		count++;
	return count;
}

/* A block lies in one region and has one instruction size, so a range may need several. */
static void add_blocks(struct translator *translator, const ocsd_generic_trace_elem *range,
		       enum instruction_kind kind)
{
	bool thumb = range->isa == ocsd_isa_thumb2;

	for (uint64_t address = range->st_addr; address < range->en_addr;) {
		const struct cached_region *cached =
			region_cache_find(&translator->regions, address);
		const uint8_t *code = code_at(translator, address, 2);
		uint32_t offset = (uint32_t)(address - cached->region.start);
		uint64_t bytes = range->en_addr - address, count;
		unsigned size = thumb && code ? t32_size_at(code) : 4;
		struct block like = { .offset = offset, .flags = size == 2 ? BLOCK_NARROW : 0 };

		if (bytes > cached->region.size - offset)
			bytes = cached->region.size - offset;
		count = thumb && code ? count_alike(code, bytes, size) : (bytes + 3) / 4;
		address += count * size;
		if (address < range->en_addr && address > range->st_addr) {
			like.flags |= BLOCK_CONTINUES;
		} else {
			like.kind = (uint8_t)kind;
			like.flags |= kind > KIND_CONDITIONAL && range->last_instr_cond
					      ? BLOCK_CONDITIONAL
					      : 0;
			address = range->en_addr;
		}
		region_cache_mark(&translator->regions, cached);
		flow_add_run(translator->regions.flow, like, count, range->last_instr_exec);
	}
}

/* The same tests as the native decoder's. Returns false if the range cannot have run. */
static bool check_a64(struct translator *translator, uint64_t index,
		      const ocsd_generic_trace_elem *range, struct a64_instruction last)
{
	bool taken = range->last_instr_exec && kind_is_branch(last.kind);
	bool check = translator->options.check_code;

	if (check && translator->expected && translator->expected != range->st_addr)
		region_cache_add_code_gap(&translator->regions, GAP_CODE_MISMATCH,
					  translator->expected);
	if (check && !range->last_instr_exec && last.kind > KIND_CONDITIONAL &&
	    last.displacement != 4) {
		code_gap(translator, index, GAP_CODE_MISMATCH, range->st_addr);
		return false;
	}
	if (!taken)
		translator->expected = range->en_addr;
	else if (kind_is_indirect(last.kind))
		translator->expected = 0;
	else
		translator->expected = range->en_addr - 4 + (uint64_t)(int64_t)last.displacement;
	return true;
}

static void on_range(struct translator *translator, uint64_t index,
		     const ocsd_generic_trace_elem *range)
{
	enum instruction_kind kind = kind_of(range);
	const uint8_t *last;

	if (translator->lost && translator->address_index <= translator->lost_index)
		return;
	/* After bad ETMv3 packets, the library may join one range's start to another's end. */
	if (range->en_addr - range->st_addr > 4 * (uint64_t)range->num_instr_range) {
		translate_gap(translator, index, GAP_BAD_TRACE);
		return;
	}
	translator->lost = false;
	translator->last_end = range->en_addr;
	translator->settled_index = kind_is_indirect(kind) ? 0 : index;
	last = range->isa == ocsd_isa_aarch64 ? code_at(translator, range->en_addr - 4, 4) : NULL;
	if (last && kind != KIND_PLAIN && index != translator->exception_index) {
		struct a64_instruction instruction = a64_classify(a64_opcode_at(last), true);

		kind = instruction.kind;
		if (!check_a64(translator, index, range, instruction))
			return;
	} else {
		translator->expected = 0;
	}
	add_blocks(translator, range, kind);
}

void translate_exception_return(struct flow *flow)
{
	bool marked_since =
		flow->mark_count && flow->marks[flow->mark_count - 1].edge == flow->edge_count;
	struct block last;

	if (!flow->edge_count || marked_since)
		return;
	last = *block_at(flow->store, flow->edges[flow->edge_count - 1]);
	if (!kind_is_indirect(last.kind))
		return;
	last.kind = KIND_EXCEPTION_RETURN;
	flow_drop_edge(flow);
	flow_add_run(flow, last, last.count, true);
}

static void on_exception(struct translator *translator, const ocsd_generic_trace_elem *exception)
{
	bool v4 = etm_has_v4_packets(translator->regions.config);
	unsigned number = exception->exception_number;

	translator->expected = 0;
	if (exception->excep_data_marker || (v4 && !translator->regions.position->context.known))
		return;
	region_cache_add_exception(
		&translator->regions, v4 ? exception_from_v4(number) : exception_from_v3(number),
		exception->excep_ret_addr ? exception->en_addr : translator->last_end);
}

static void on_context(struct translator *translator, const ocsd_pe_context *context)
{
	struct packet_context traced = {
		.level = context->el_valid ? (uint8_t)context->exception_level : LEVEL_UNKNOWN,
		.has_context_id = context->ctxt_id_valid,
		.has_vmid = context->vmid_valid,
		.context_id = context->context_id,
		.vmid = context->vmid,
	};

	translator->is_in_a64 = etm_has_v4_packets(translator->regions.config) && context->bits64;
	/* Linux on 32-bit Arm keeps the address space ID in the low byte. */
	if (!etm_has_v4_packets(translator->regions.config))
		traced.context_id >>= 8;
	region_cache_set_context(&translator->regions, &traced, translator->last_end);
}

static void on_timestamp(struct translator *translator, const ocsd_generic_trace_elem *element)
{
	if (!translator->options.timestamps)
		return;
	region_cache_add_timestamp(&translator->regions, element->timestamp,
				   element->has_cc ? element->cycle_count : 0);
	if (!etm_has_v4_packets(translator->regions.config) && element->timestamp) {
		translator->regions.position->timestamp = element->timestamp;
		region_cache_time_passes(&translator->regions);
	}
}

static void on_lost_sync(struct translator *translator, uint64_t index, unsync_info_t why)
{
	translator->regions.position->context.known = false;
	if (why == UNSYNC_OVERFLOW)
		translate_gap(translator, index, GAP_OVERFLOW);
	else if (why == UNSYNC_BAD_PACKET)
		translate_gap(translator, index, GAP_BAD_TRACE);
	else if (why == UNSYNC_DISCARD)
		translate_gap(translator, index, GAP_TRACE_ON);
	else
		lose(translator, index);
}

void translate_element(struct translator *translator, uint64_t index,
		       const ocsd_generic_trace_elem *element)
{
	bool v4 = etm_has_v4_packets(translator->regions.config);

	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		on_range(translator, index, element);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		on_context(translator, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		on_exception(translator, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
		translate_exception_return(translator->regions.flow);
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		on_timestamp(translator, element);
		return;
	case OCSD_GEN_TRC_ELEM_SYNC_MARKER:
		if (translator->options.timestamps && element->sync_marker.type == ELEM_MARKER_TS)
			flow_add_mark(translator->regions.flow,
				      (struct mark){ .type = MARK_TIMESTAMP_MARKER });
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		on_lost_sync(translator, index, element->unsync_eot_info);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		/* ETMv4 has reported an overflow already, as lost sync. */
		translate_gap(translator, index,
			      !v4 && element->trace_on_reason == TRACE_ON_OVERFLOW ? GAP_OVERFLOW
										   : GAP_TRACE_ON);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		if (!translator->lost || translator->address_index > translator->lost_index)
			on_unreadable_code(translator, index, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		translate_gap(translator, index, GAP_UNTRACED_PATH);
		translator->regions.position->loss =
			(struct loss_state){ .cause = LOSS_UNTRACED_PATH };
		translator->lost = false;
		break;
	case OCSD_GEN_TRC_ELEM_MEMTRANS:
		if (element->mem_trans == OCSD_MEM_TRANS_FAIL)
			translate_gap(translator, index, GAP_TRACE_ON);
		break;
	default:
		break;
	}
	if (element->has_cc && translator->options.cycles)
		flow_add_mark(translator->regions.flow,
			      (struct mark){ .type = MARK_CYCLES, .cycles = element->cycle_count });
}
