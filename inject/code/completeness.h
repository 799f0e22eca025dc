/* How much of a build one copy of it holds. */
#ifndef INJECT_CODE_COMPLETENESS_H
#define INJECT_CODE_COMPLETENESS_H

#include "inject/code/image.h"

enum completeness {
	IS_CUT, /* its headers describe more than there is, as after an interrupted copy */
	IS_STRIPPED,
	HAS_SYMBOLS,
	HAS_DEBUG_INFO
};

/* It takes the image's lock. */
enum completeness completeness_of(struct image *image);

#endif
