/* What an A64 program calls through: the stubs of its PLT, and indirect functions. */
#ifndef INJECT_CODE_STUBS_H
#define INJECT_CODE_STUBS_H

#include "inject/code/function_list.h"
#include "inject/code/image.h"

/*
 * For a list that has the file's symbols and is not yet complete. It adds the stubs, and returns
 * the name of each indirect function by its resolver's address. The caller has the image's lock.
 */
struct table stubs_add(struct functions *functions, const struct image *image);

/* In the complete list, names the resolvers and the code that they choose from. Frees the table. */
void stubs_name_indirect(struct functions *functions, const struct image *image,
			 struct table *resolvers);

#endif
