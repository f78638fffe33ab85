/* smfs-hdf5 PROTOCOL SIZE CLAIMED_SIZE: lists an HDF5 file for the process that started it.
 *
 * libhdf5 may crash or loop on a damaged file, so it runs here, within limits and without access
 * to any file. */
#include "base/limits.h"
#include "formats/hdf5/helper/dataset.h"
#include "formats/hdf5/helper/driver.h"
#include "formats/hdf5/helper/types.h"

#include <search.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

struct walk {
    char path[LIMIT_NAME_BYTES];
    size_t path_size;
    size_t depth;
    hsize_t user_block;
    void *seen_groups; /* a tree of addresses: hard links may form circles */
};

static struct span path_of(const struct walk *walk)
{
    return (struct span){walk->path, walk->path_size};
}

static void send_lost(const struct walk *walk, const char *reason)
{
    SEND(RECORD_LOST, path_of(walk), {"", 1}, span_of(reason));
}

struct library_error {
    char text[256];
    bool is_too_new;
};

static herr_t take_innermost_error(unsigned position, const H5E_error2_t *error, void *context)
{
    struct library_error *taken = context;
    snprintf(taken->text, sizeof taken->text, "%s", error->desc ? error->desc : "");
    return H5_ITER_STOP;
}

/* Later releases of libhdf5 add versions of the messages that describe an object. */
static struct library_error last_error(void)
{
    struct library_error error = {.text = "no reason given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost_error, &error);
    struct span text = span_of(error.text);
    error.is_too_new =
        span_starts_with(text, "bad version number for") && span_ends_with(text, " message");
    return error;
}

static void send_library_error(struct walk *walk)
{
    struct library_error error = last_error();
    SEND(error.is_too_new ? RECORD_TOO_NEW : RECORD_LOST, path_of(walk), {"", 1},
         span_of(error.text));
}

static void send_attribute(struct attribute_record record, const char *name,
                           const struct strings *text)
{
    char *joined = NULL;
    size_t size = 0;
    FILE *out = text->count > 1 ? open_memstream(&joined, &size) : NULL;
    for (size_t i = 0; out && i < text->count; i++) {
        fwrite(string_at(text, i).data, 1, string_at(text, i).size, out);
        if (i + 1 < text->count)
            fputc('\0', out);
    }
    if (out && fclose(out) != 0)
        _exit(EXIT_FAILURE);
    SEND(RECORD_ATTRIBUTE, BYTES_OF(record), span_of(name),
         text->count == 1 ? string_at(text, 0) : (struct span){joined, size});
    free(joined);
}

static herr_t visit_attribute(hid_t group, const char *name, const H5A_info_t *info, void *walk)
{
    hid_t attribute = H5Aopen(group, name, H5P_DEFAULT);
    if (attribute < 0) {
        send_library_error(walk);
        return H5_ITER_CONT;
    }
    hid_t type = H5Aget_type(attribute);
    hid_t space = H5Aget_space(attribute);
    struct attribute_record record = {H5Sget_simple_extent_npoints(space), strlen(name)};
    AUTO(strings_free) struct strings text = {0};
    bool is_wanted = H5Tget_class(type) == H5T_STRING &&
                     (record.elements == 1 || (record.elements && !strcmp(name, "layer_names")));
    if (is_wanted && !strings_load(&text, attribute, type, record.elements))
        send_library_error(walk);
    else
        send_attribute(record, name, &text);
    H5Sclose(space);
    H5Tclose(type);
    H5Aclose(attribute);
    return H5_ITER_CONT;
}

static int address_order(const void *a, const void *b)
{
    return ORDER(*(const haddr_t *)a, *(const haddr_t *)b);
}

static bool is_first_visit(struct walk *walk, haddr_t address)
{
    if (tfind(&address, &walk->seen_groups, address_order))
        return false;
    haddr_t *kept = malloc(sizeof *kept);
    if (!kept)
        _exit(EXIT_FAILURE);
    *kept = address;
    return tsearch(kept, &walk->seen_groups, address_order);
}

static void visit_group(struct walk *walk, hid_t group);

static void visit_object(struct walk *walk, hid_t group, haddr_t address)
{
    hid_t object = H5Oopen_by_addr(group, address);
    if (object < 0) {
        struct library_error error = last_error();
        /* Only a dataset has a layout or a type. */
        if (error.is_too_new && (strstr(error.text, "layout") || strstr(error.text, "datatype")))
            send_too_new(path_of(walk), error.text);
        else
            send_library_error(walk);
        return;
    }
    H5I_type_t type = H5Iget_type(object);
    if (type == H5I_DATASET)
        send_dataset(object, path_of(walk), walk->user_block);
    else if (type == H5I_GROUP && is_first_visit(walk, address))
        visit_group(walk, object);
    H5Oclose(object);
}

/* A soft link is passed over, since its target is listed under its own name. */
static herr_t visit_link(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    struct walk *walk = context;
    size_t parent_size = walk->path_size;
    size_t room = sizeof walk->path - parent_size;
    size_t added = snprintf(walk->path + parent_size, room, "%s%s", parent_size ? "/" : "", name);
    if (added >= room || walk->depth == LIMIT_NAME_DEPTH) {
        send_lost(walk, "a name in it is longer or deeper than smfs allows");
        return H5_ITER_CONT;
    }
    note_progress();
    walk->path_size += added;
    walk->depth++;
    if (link->type == H5L_TYPE_HARD)
        visit_object(walk, group, link->u.address);
    else if (link->type != H5L_TYPE_SOFT)
        send_external_link(path_of(walk));
    walk->depth--;
    walk->path_size = parent_size;
    return H5_ITER_CONT;
}

static void visit_group(struct walk *walk, hid_t group)
{
    SEND(RECORD_GROUP, path_of(walk));
    if (H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit_attribute, walk) < 0)
        send_library_error(walk);
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit_link, walk) < 0)
        send_library_error(walk);
}

static void lower_limits(int resource, rlim_t soft, rlim_t hard)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        _exit(EXIT_FAILURE);
    limit.rlim_cur = MIN(limit.rlim_cur, soft);
    limit.rlim_max = MIN(limit.rlim_max, hard);
    if (setrlimit(resource, &limit) != 0)
        _exit(EXIT_FAILURE);
}

static void lower_limit(int resource, rlim_t value)
{
    lower_limits(resource, value, value);
}

static void confine(void)
{
    clearenv(); /* HDF5_DRIVER, HDF5_PLUGIN_PATH and the like */
    /* The hard limit brings SIGKILL, which the parent would take for another program's doing. */
    lower_limits(RLIMIT_CPU, LIMIT_HDF5_SECONDS, LIMIT_HDF5_SECONDS + 1);
    lower_limit(RLIMIT_CORE, 0);
    lower_limit(RLIMIT_FSIZE, 0);
    lower_limit(RLIMIT_NOFILE, 0);
    lower_limit(RLIMIT_NPROC, 0);
#ifndef SMFS_SANITIZED
    lower_limit(RLIMIT_AS, LIMIT_HDF5_MEMORY);
#endif
    note_progress();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLset_loading_state(0);
}

int main(int argc, char **argv)
{
    if (argc != 4 || strcmp(argv[1], HDF5_PROTOCOL) != 0) {
        fputs("smfs-hdf5 is run by smfs, smtool and libsmfs of the same release\n", stderr);
        return EXIT_FAILURE;
    }
    confine();
    static struct walk walk;
    H5O_info_t root;
    hid_t file = driver_open_file(strtoull(argv[2], NULL, 10), strtoull(argv[3], NULL, 10));
    if (file < 0 || H5Pget_userblock(H5Fget_create_plist(file), &walk.user_block) < 0 ||
        H5Oget_info2(file, &root, H5O_INFO_BASIC) < 0)
        send_library_error(&walk);
    else
        visit_object(&walk, file, root.addr);
    SEND(RECORD_END, SPAN(""));
    _exit(EXIT_SUCCESS); /* libhdf5's own clean-up takes time, and may crash */
}
