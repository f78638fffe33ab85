/* Finds parts by a fingerprint that no layout changes: their size, and their first and last
 * element. Taking it costs two reads, whatever the size. */
#pragma once

#include "analysis/match/compare/layout.h"

struct index_entry {
    struct part part;
    struct real first;
    struct real last;
    double reach;     /* the largest bound of a first element among the entries of its size */
    size_t next_free; /* itself, or else a later entry before which all are taken */
};

struct part_index {
    struct buffer entries; /* by size, then by first element */
    struct channel_counts flattened;
};

void index_free(struct part_index *index);
void index_add(struct part_index *index, struct part part);
void index_finish(struct part_index *index, struct workspace *work);

struct counterpart {
    struct pairing pairing;
    struct index_entry *entry;
    bool had_candidates; /* some entry has the same fingerprint */
};

bool index_has_size(const struct part_index *index, uint64_t elements);
bool index_has_corners(struct part_index *index, struct workspace *work, uint64_t elements,
                       struct real first, struct real last);

/* Finds the entry that agrees best on some probes, unconfirmed. A free one goes before a taken. */
bool index_propose(struct part_index *index, const struct part *part, struct counterpart *found);

/* Finds an entry that is confirmed on every element. A free one goes before a taken. */
bool index_find(struct part_index *index, const struct part *part, struct counterpart *found);

/* As index_find, among the weights that `fits` takes. */
typedef bool weight_test(const struct weight *wanted, const struct weight *candidate);
bool index_find_fitting(struct part_index *index, const struct part *part, weight_test *fits,
                        struct counterpart *found);

/* The first free entry of that size that is a weight; or NULL. */
struct index_entry *index_find_spare(struct part_index *index, uint64_t elements);

/* The free entry that is most like the part, unconfirmed. Returns its likeness, or 0. */
double index_liken(struct part_index *index, const struct part *part, struct counterpart *found);

/* Whether a free entry has all but a few of the part's elements. The pairing has its deviation. */
bool index_find_near_copy(struct part_index *index, const struct part *part,
                          struct counterpart *found);

void index_take(struct part_index *index, struct index_entry *entry);

/* Makes the entries free whose weights are open, and no others. */
void index_refresh(struct part_index *index);

/* Gives the pairing the first layout that is confirmed, if any is. */
bool pairing_find_layout(struct pairing *pairing, struct channel_counts flattened);

/* pairing_confirm, for a pairing that the progress bar does not expect yet. */
bool pairing_confirm_now(struct pairing *pairing);
