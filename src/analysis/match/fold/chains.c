#include "analysis/match/fold/chains.h"

#include "analysis/match/fold/affines.h"
#include "analysis/match/fold/bias.h"
#include "analysis/match/fold/judge.h"
#include "analysis/match/fold/shift.h"
#include "analysis/match/settle.h"
#include "analysis/match/steps.h"
#include "base/limits.h"

#define LONGEST_CHAIN 8

/* Of the step's allowance. */
#define LINKS_DIVISOR 8
#define CHAINS_DIVISOR 2

/* A link is a fold whose kernel is confirmed. It may have no affine at all. */
struct chain {
    struct folding *folding;
    struct buffer links;
    struct fold *path[LONGEST_CHAIN];
    size_t length;
};

static void chain_free(struct chain *chain)
{
    buffer_free(&chain->links);
}

static bool has_affine(const struct fold *fold)
{
    return fold->affines[BEFORE].is_present || fold->affines[AFTER].is_present;
}

static bool is_dense(const struct fold *fold)
{
    return fold->kernel->tensor->shape.rank == 2;
}

static void set_dense_channels(struct fold *fold)
{
    const int64_t *dims = fold->kernel->tensor->shape.dims;
    struct channels rows = {.stride = (uint64_t)dims[1], .count = (uint64_t)dims[0]};
    struct channels columns = {.stride = 1, .count = (uint64_t)dims[1]};
    bool has_outputs_first = fold->kernel->hints.has_outputs_first;
    fold->outputs = has_outputs_first ? rows : columns;
    if (!fold->affines[BEFORE].is_present)
        fold->affines[BEFORE].scaling.channels = has_outputs_first ? columns : rows;
}

static void add_link(struct chain *chain, struct fold link)
{
    struct channels choices[MOST_CHANNEL_CHOICES];
    size_t count = 1;
    if (is_dense(&link))
        set_dense_channels(&link);
    if (link.affines[AFTER].is_present)
        choices[0] = link.affines[AFTER].scaling.channels;
    else if (is_dense(&link))
        choices[0] = link.outputs;
    else
        count = channel_choices(link.kernel, choices);
    /* The outputs of a convolution are on the axis that is as long as its bias. */
    for (size_t i = count; i > 0; i--) {
        link.outputs = choices[i - 1];
        fold_take_named(chain->folding, &link);
        if ((link.bias || count == 1) && link.outputs.count <= LIMIT_MATCH_CHANNELS) {
            BUFFER_PUSH(&chain->links, link);
            return;
        }
    }
}

static bool try_link(struct affine_walk *walk)
{
    if (!fold_find_kernel(walk->folding, walk->fold))
        return false;
    add_link(walk->context, *walk->fold);
    return true;
}

static void find_link(struct chain *chain, struct weight *kernel)
{
    static const unsigned places[] = {AT(AFTER), AT(BEFORE), BOTH_SIDES};
    if (kernel->finding.verdict <= VERDICT_ROUNDED)
        add_link(chain, (struct fold){.kernel = kernel});
    for (size_t i = 0; i < COUNT_OF(places) && weight_is_open(kernel); i++) {
        struct fold fold = {.kernel = kernel};
        struct affine_walk walk = {.folding = chain->folding,
                                   .fold = &fold,
                                   .supply = NORMS_OPEN,
                                   .places = places[i],
                                   .visit = try_link,
                                   .context = chain};
        if (affines_walk(&walk))
            return;
    }
}

static void settle_chain(const struct chain *chain, const struct pairing *bias_found)
{
    struct weight *last = chain->path[chain->length - 1]->kernel;
    struct weight *host = bias_found->b.weight;
    struct finding carried = {
        .verdict = VERDICT_FOLDED,
        .fold = workspace_printf(last->work, "into the bias after %s", last->path.data)};
    for (size_t i = 0; i < chain->length; i++) {
        struct fold *link = chain->path[i];
        struct weight *bias = weight_of(link->bias);
        if (has_affine(link) && weight_is_open(link->kernel)) {
            link->kernel_found.pairing.a = folded_kernel(link);
            link->bias_found.b = bias_found->b;
            link->last_kernel = last;
            fold_settle(link, NULL);
        } else if (bias && weight_is_open(bias)) {
            settle(bias, carried, &host, 1);
            bias->carrier = last;
        }
        claim(host, carried, &bias, 1);
    }
}

static bool is_unexplained(const struct fold *link)
{
    return weight_is_open(link->kernel) || (link->bias && weight_is_open(link->bias->weight));
}

static bool may_follow(const struct chain *chain, const struct fold *link)
{
    for (size_t i = 0; i < chain->length; i++)
        if (chain->path[i] == link)
            return false;
    const struct fold *last = chain->path[chain->length - 1];
    return is_dense(link) && (is_unexplained(link) || !link->bias) &&
           link->affines[BEFORE].scaling.channels.count == last->outputs.count &&
           layer_may_feed(chain->folding->from->hints.wiring, last->kernel->hints.site.layer,
                          link->kernel->hints.site.layer);
}

/* Settles the chain if the other model has the bias that comes out at its end. */
static void try_chain(struct chain *chain, const struct real *reals, uint64_t count)
{
    struct weight bias = weight_computed(chain->folding->work, reals, count);
    struct part part = whole_part(&bias);
    struct counterpart found;
    if (!index_find(&chain->folding->to->index, &part, &found) ||
        !weight_is_open(found.pairing.b.weight))
        return;
    index_take(&chain->folding->to->index, found.entry);
    settle_chain(chain, &found.pairing);
}

/* Puts the link at the end of the chain, and tries every chain that begins so, up to a length. */
static void extend(struct chain *chain, struct fold *link, const struct real *incoming, size_t most)
{
    struct workspace *work = chain->folding->work;
    struct fold *links = BUFFER_ITEMS(&chain->links, struct fold);
    size_t link_count = BUFFER_COUNT(&chain->links, struct fold);
    uint64_t count = link->outputs.count;
    AUTO(buffer_free) struct buffer room = {0};
    struct real *bias = (void *)buffer_room(&room, count * sizeof *bias);
    if (!workspace_buffer_ok(work, &room) || !fold_carry_shift(link, incoming, bias))
        return;
    bool is_zero = true;
    for (uint64_t channel = 0; channel < count; channel++) {
        bias[channel] = fold_bias_at(link, bias, channel);
        is_zero &= bias[channel].value == 0;
    }
    chain->path[chain->length++] = link;
    if (chain->length == most)
        try_chain(chain, bias, count);
    /* The next layer is most likely the next by name. */
    for (size_t i = 1; !is_zero && chain->length < most && i < link_count; i++) {
        struct fold *next = &links[((size_t)(link - links) + i) % link_count];
        if (!workspace_spend(work, cost_of_skipping(i)))
            break;
        if (may_follow(chain, next))
            extend(chain, next, bias, most);
    }
    chain->length--;
}

void pair_fold_chains(struct folding *folding)
{
    struct model_side *from = folding->from;
    AUTO(chain_free) struct chain chain = {.folding = folding};
    round_begin(from, folding->to, LINKS_DIVISOR);
    for (size_t i = 0; i < from->count && workspace_spend(from->work, 1); i++) {
        struct weight *kernel = &from->weights[i];
        if (kernel->hints.job == JOB_KERNEL && may_be_kernel(kernel, folding->to))
            find_link(&chain, kernel);
    }
    if (!workspace_buffer_ok(from->work, &chain.links))
        return;
    struct fold *links = BUFFER_ITEMS(&chain.links, struct fold);
    size_t count = BUFFER_COUNT(&chain.links, struct fold);
    round_begin(from, folding->to, CHAINS_DIVISOR);
    for (size_t most = 2; most <= LONGEST_CHAIN; most++)
        for (size_t i = 0; i < count && workspace_spend(from->work, 1); i++)
            if (is_unexplained(&links[i]))
                extend(&chain, &links[i], NULL, most);
    /* A bias that also feeds a residual connection is both kept and moved on. */
    for (size_t i = 0; i < count && side_has_open(from) && workspace_spend(from->work, 1); i++)
        extend(&chain, &links[i], NULL, 2);
}
