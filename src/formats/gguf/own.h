/* What an opened GGUF model keeps, and what is worked out from that. */
#pragma once

#include "formats/gguf/header.h"
#include "model/model.h"

struct gguf_model {
    uint32_t version;
    struct gguf_metadata metadata; /* of the first part; empty if that is lost */
    unsigned part_count;           /* 0 unless it is split */
};

/* architectures.c */

/* The entry "ARCHITECTURE.KEY", or NULL. */
const struct gguf_entry *gguf_setting(const struct gguf_metadata *metadata, const char *key);

/* All those entries but long lists, by KEY alone. Lasts as long as the arena. */
const json_t *gguf_settings(const struct gguf_metadata *metadata, struct arena *arena,
                            struct error *error);

struct span gguf_architecture(const struct gguf_metadata *metadata);
struct conversion_facts gguf_conversion(const struct model *model);

/* check.c */
bool gguf_check(const struct model *model, struct problems *problems, struct error *error);

/* summary.c */
bool gguf_describe(const struct model *model, fact_visitor *visit, void *context,
                   struct error *error);
