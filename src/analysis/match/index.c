#include "analysis/match/index.h"

#include "analysis/match/compare/confirm.h"
#include "analysis/match/compare/sample.h"

#define MOST_SCANNED 8192  /* entries that are looked at for one part */
#define MOST_PROPOSED 4    /* entries with a part's fingerprint that index_propose probes */
#define MOST_TRIED 64      /* entries with a part's fingerprint that index_find tries to confirm */
#define MOST_LIKENED 16    /* entries that index_liken samples although both their corners differ */
#define FEW_DIFFERING 8    /* one element in so many */
#define MOST_NEAR_MISSES 8 /* layouts of one pairing that pass the probes and then fail */

static struct index_entry *entries_of(const struct part_index *index)
{
    return BUFFER_ITEMS(&index->entries, struct index_entry);
}

static size_t count_of(const struct part_index *index)
{
    return BUFFER_COUNT(&index->entries, struct index_entry);
}

static double key_of(struct real real)
{
    return isnan(real.value) ? INFINITY : real.value;
}

void index_free(struct part_index *index)
{
    buffer_free(&index->entries);
}

void index_add(struct part_index *index, struct part part)
{
    struct index_entry entry = {.part = part, .next_free = count_of(index)};
    part_corners(&part, &entry.first, &entry.last);
    BUFFER_PUSH(&index->entries, entry);
}

static int by_fingerprint(const void *first, const void *second)
{
    const struct index_entry *a = first;
    const struct index_entry *b = second;
    if (a->part.elements != b->part.elements)
        return ORDER(a->part.elements, b->part.elements);
    if (key_of(a->first) != key_of(b->first))
        return ORDER(key_of(a->first), key_of(b->first));
    return ORDER(a->next_free, b->next_free);
}

void index_finish(struct part_index *index, struct workspace *work)
{
    struct index_entry *entries = entries_of(index);
    size_t count = count_of(index);
    workspace_buffer_ok(work, &index->entries);
    sort_items(entries, count, sizeof *entries, by_fingerprint);
    for (size_t start = 0, end = 0; start < count; start = end) {
        double reach = 0;
        for (; end < count && entries[end].part.elements == entries[start].part.elements; end++)
            if (isfinite(entries[end].first.bound))
                reach = MAX(reach, entries[end].first.bound);
        for (size_t i = start; i < end; i++) {
            entries[i].reach = reach;
            entries[i].next_free = i;
        }
    }
}

void index_take(struct part_index *index, struct index_entry *entry)
{
    entry->next_free = MAX(entry->next_free, (size_t)(entry - entries_of(index)) + 1);
}

void index_refresh(struct part_index *index)
{
    struct index_entry *entries = entries_of(index);
    for (size_t i = 0; i < count_of(index); i++)
        entries[i].next_free = weight_is_open(entries[i].part.weight) ? i : i + 1;
}

/* Shortens the way as it goes, so that many equal tensors cost linear time. */
static size_t first_free(struct part_index *index, size_t at)
{
    struct index_entry *entries = entries_of(index);
    while (at < count_of(index) && entries[at].next_free != at) {
        size_t next = entries[at].next_free;
        if (next < count_of(index))
            entries[at].next_free = entries[next].next_free;
        at = next;
    }
    return at;
}

static size_t lower_bound(const struct part_index *index, uint64_t elements, double key)
{
    size_t low = 0;
    for (size_t high = count_of(index); low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct index_entry *entry = &entries_of(index)[middle];
        if (entry->part.elements < elements ||
            (entry->part.elements == elements && key_of(entry->first) < key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_of_size(const struct part_index *index, size_t at, uint64_t elements)
{
    return at < count_of(index) && entries_of(index)[at].part.elements == elements;
}

bool index_has_size(const struct part_index *index, uint64_t elements)
{
    return is_of_size(index, lower_bound(index, elements, -INFINITY), elements);
}

struct index_entry *index_find_spare(struct part_index *index, uint64_t elements)
{
    size_t at = first_free(index, lower_bound(index, elements, -INFINITY));
    for (size_t n = 0; n < MOST_SCANNED && is_of_size(index, at, elements); n++) {
        if (entries_of(index)[at].part.weight->is_weight)
            return &entries_of(index)[at];
        at = first_free(index, at + 1);
    }
    return NULL;
}

/* Goes through the entries with a fingerprint: the free ones, and then those that are taken. */
struct scan {
    struct part_index *index;
    struct workspace *work;
    uint64_t elements;
    struct real first;
    struct real last;
    double highest;
    size_t start;
    size_t at;
    size_t scanned;
    bool wants_taken;
    const struct weight *wanted;
    weight_test *fits; /* or NULL */
};

static void scan_start(struct scan *scan)
{
    const struct match_options *options = &scan->work->options;
    double key = key_of(scan->first);
    double reach = 0;
    size_t at = lower_bound(scan->index, scan->elements, -INFINITY);
    if (isfinite(key) && is_of_size(scan->index, at, scan->elements)) {
        reach =
            scan->first.bound + entries_of(scan->index)[at].reach + tolerance_at(scan->work, key);
        reach = options->relative < 1 ? reach / (1 - options->relative) : INFINITY;
    }
    scan->highest = key + reach;
    scan->start = lower_bound(scan->index, scan->elements, key - reach);
    scan->at = scan->start;
}

static void scan_taken(struct scan *scan)
{
    scan->wants_taken = true;
    scan->at = scan->start;
    scan->scanned = 0;
}

static struct index_entry *scan_next(struct scan *scan)
{
    for (;;) {
        size_t at = scan->wants_taken ? scan->at : first_free(scan->index, scan->at);
        if (!is_of_size(scan->index, at, scan->elements))
            return NULL;
        struct index_entry *entry = &entries_of(scan->index)[at];
        scan->scanned++;
        if (scan->scanned > MOST_SCANNED || key_of(entry->first) > scan->highest)
            return NULL;
        scan->at = at + 1;
        bool is_taken = entry->next_free != at;
        if (is_taken == scan->wants_taken && !entry->part.weight->fault &&
            (!scan->fits || scan->fits(scan->wanted, entry->part.weight)) &&
            reals_agree(scan->work, LEEWAY_BOTH, scan->last, entry->last) &&
            reals_agree(scan->work, LEEWAY_BOTH, scan->first, entry->first))
            return entry;
    }
}

static struct scan scan_for(struct part_index *index, const struct part *part)
{
    struct scan scan = {.index = index, .work = part->weight->work, .elements = part->elements};
    part_corners(part, &scan.first, &scan.last);
    scan_start(&scan);
    return scan;
}

bool index_has_corners(struct part_index *index, struct workspace *work, uint64_t elements,
                       struct real first, struct real last)
{
    struct scan scan = {
        .index = index, .work = work, .elements = elements, .first = first, .last = last};
    scan_start(&scan);
    if (scan_next(&scan))
        return true;
    scan_taken(&scan);
    return scan_next(&scan);
}

static bool probe_layout(void *context, struct pairing *pairing)
{
    double *distance = context;
    *distance = pairing_probe(pairing);
    return *distance < INFINITY;
}

static bool propose_among(struct scan *scan, const struct part *part, struct counterpart *found)
{
    double least = INFINITY;
    for (int tried = 0; tried < MOST_PROPOSED && least > 0; tried++) {
        struct index_entry *entry = scan_next(scan);
        if (!entry)
            break;
        struct pairing pairing = {.a = *part, .b = entry->part};
        double distance;
        found->had_candidates = true;
        if (layouts_walk(&pairing, scan->index->flattened, probe_layout, &distance) &&
            distance < least) {
            found->pairing = pairing;
            found->entry = entry;
            least = distance;
        }
    }
    return least < INFINITY;
}

bool index_propose(struct part_index *index, const struct part *part, struct counterpart *found)
{
    struct scan scan = scan_for(index, part);
    found->had_candidates = false;
    if (propose_among(&scan, part, found))
        return true;
    scan_taken(&scan);
    return propose_among(&scan, part, found);
}

bool pairing_confirm_now(struct pairing *pairing)
{
    const struct weight *weight = pairing->a.weight;
    weight->work->options.progress->total += weight_bytes(weight, pairing->a.elements);
    return pairing_confirm(pairing);
}

static bool confirm_layout(void *context, struct pairing *pairing)
{
    int *near_misses = context;
    if (pairing_probe(pairing) == INFINITY)
        return false;
    if (pairing_confirm_now(pairing))
        return true;
    workspace_spend(pairing->a.weight->work, pairing->a.elements / 64);
    *near_misses += 1;
    return *near_misses == MOST_NEAR_MISSES;
}

bool pairing_find_layout(struct pairing *pairing, struct channel_counts flattened)
{
    int near_misses = 0;
    return layouts_walk(pairing, flattened, confirm_layout, &near_misses) &&
           near_misses < MOST_NEAR_MISSES;
}

static bool find_among(struct scan *scan, const struct part *part, struct counterpart *found)
{
    for (int tried = 0; tried < MOST_TRIED; tried++) {
        struct index_entry *entry = scan_next(scan);
        if (!entry)
            break;
        *found = (struct counterpart){
            .pairing = {.a = *part, .b = entry->part}, .entry = entry, .had_candidates = true};
        if (!workspace_spend(scan->work, 1))
            return false;
        if (pairing_find_layout(&found->pairing, scan->index->flattened))
            return true;
    }
    workspace_spend(scan->work, scan->scanned / 8);
    return false;
}

bool index_find(struct part_index *index, const struct part *part, struct counterpart *found)
{
    return index_find_fitting(index, part, NULL, found);
}

bool index_find_fitting(struct part_index *index, const struct part *part, weight_test *fits,
                        struct counterpart *found)
{
    struct scan scan = scan_for(index, part);
    scan.wanted = part->weight;
    scan.fits = fits;
    if (find_among(&scan, part, found))
        return true;
    scan_taken(&scan);
    return find_among(&scan, part, found);
}

double index_liken(struct part_index *index, const struct part *part, struct counterpart *found)
{
    struct scan scan = scan_for(index, part);
    double greatest = 0;
    size_t at = first_free(index, lower_bound(index, part->elements, -INFINITY));
    for (size_t n = 0; n < MOST_SCANNED && is_of_size(index, at, part->elements);
         n++, at = first_free(index, at + 1)) {
        struct index_entry *entry = &entries_of(index)[at];
        if (entry->part.weight->fault ||
            (n >= MOST_LIKENED && !reals_agree(scan.work, LEEWAY_BOTH, scan.first, entry->first) &&
             !reals_agree(scan.work, LEEWAY_BOTH, scan.last, entry->last)))
            continue;
        if (!workspace_spend(scan.work, 1 + n / 8))
            break;
        struct pairing pairing = {.a = *part, .b = entry->part};
        double likeness = pairing_liken(&pairing, index->flattened);
        if (likeness > greatest) {
            *found =
                (struct counterpart){.pairing = pairing, .entry = entry, .had_candidates = true};
            greatest = likeness;
        }
    }
    return greatest;
}

bool index_find_near_copy(struct part_index *index, const struct part *part,
                          struct counterpart *found)
{
    if (index_liken(index, part, found) == 0 || !found->pairing.b.weight->is_weight)
        return false;
    pairing_confirm_now(&found->pairing);
    uint64_t differing = found->pairing.deviation.differing;
    return part->elements > 1 && differing && differing <= MAX(part->elements / FEW_DIFFERING, 1);
}
