/* Folds some of a model's names, such as those that changed. Where fold_names would list all of a
 * block anew because one name is left out of it, this takes each name across the blocks. */
#pragma once

#include "model/names/folding.h"

struct selection_rules {
    item_order *of_lines; /* as for fold_names */
    item_order *of_words; /* names fold by a word only if this finds their first blocks equal */
};

/* Either rule may be NULL. The result is in natural order, but its members do not follow on. */
bool fold_selection(struct foldable *foldables, size_t count, struct selection_rules rules,
                    struct folded_names *folded, struct arena *arena, struct error *error);
