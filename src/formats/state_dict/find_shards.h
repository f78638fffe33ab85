/* Tells indexes and shards from other files, and finds the one from the other. */
#pragma once

#include "model/format.h"
#include "tensor/tensor_list.h"

struct shard_format {
    const char *extension; /* tells whose an index is, if its first shard cannot */
    const char *usual_index;
    /* For a file of tensors. */
    bool (*probe)(const struct probe *probe, struct bid *bid, struct error *error);
    /* Adds the tensors of one. If it fails, those that it has added stay. */
    bool (*load)(struct model *model, const struct source *source, struct tensor_list *list,
                 struct error *error);
    /* Whether one file may soundly have a key twice, as the keys 1 and "1" of a dict give. */
    bool may_repeat_keys;
};

/* These two do the jobs of a format's `probe` and `version`. */
bool shards_probe(const struct shard_format *format, const struct probe *probe, struct bid *bid,
                  struct error *error);
bool shards_version(const struct location *location, struct model_version *version,
                    struct error *error);

/* By its name, or else its first bytes. */
bool is_shard_index(const char *path, struct span head);

enum shard_likelihood {
    SHARD_NO,
    SHARD_PERHAPS, /* "fold-1-of-5.pt" may be a whole model */
    SHARD_SURELY,  /* "model-00001-of-00002.bin" */
};

/* Whether a file is by its name one shard of several. */
enum shard_likelihood shard_likelihood(const char *path);

void report_lone_shard(struct problems *problems, enum severity severity, const char *path,
                       const char *index_ending);
