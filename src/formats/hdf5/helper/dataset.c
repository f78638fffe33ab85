#include "formats/hdf5/helper/dataset.h"

#include "base/limits.h"
#include "formats/hdf5/helper/driver.h"
#include "formats/hdf5/helper/types.h"

#include <stdarg.h>
#include <stdio.h>

#define ELSEWHERE "lies in another file, which smfs does not follow; copy it in with h5repack"
#define REPACK "rewrite the file with `h5repack -f NONE -l CONTI`"

struct dataset {
    hid_t id, type, space, creation;
    struct dataset_record record;
    hsize_t dims[HDF5_MAX_RANK];
    hsize_t chunk_dims[HDF5_MAX_RANK];
    uint64_t elements;
    uint64_t bytes;
    char reason[256];
};

PRINTF_LIKE(3, 4)
static bool refuse(struct dataset *dataset, enum dataset_layout layout, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(dataset->reason, sizeof dataset->reason, format, values);
    va_end(values);
    dataset->record.layout = layout;
    return false;
}

static bool damaged(struct dataset *dataset, const char *part)
{
    return refuse(dataset, LAYOUT_DAMAGED,
                  "has a damaged %s; copy the file again from the original", part);
}

static bool read_outline(struct dataset *dataset)
{
    int rank = H5Sget_simple_extent_ndims(dataset->space);
    if (dataset->type < 0 || rank < 0 || rank > HDF5_MAX_RANK ||
        H5Sget_simple_extent_dims(dataset->space, dataset->dims, NULL) < 0)
        return damaged(dataset, "type or shape");
    /* h5py's Empty has no shape at all, and becomes an empty vector. */
    dataset->record.rank = H5Sget_simple_extent_type(dataset->space) == H5S_NULL ? 1 : rank;
    bool is_big_endian;
    dataset->record.dtype = dtype_of_dataset(dataset->id, dataset->type, &is_big_endian);
    dataset->record.is_big_endian = is_big_endian;
    if (dataset->record.dtype == DTYPE_OBJECT)
        return refuse(dataset, LAYOUT_UNSUPPORTED,
                      "has an HDF5 type that is no plain number or string; read it with h5py");
    dataset->elements = 1;
    for (size_t axis = 0; axis < dataset->record.rank; axis++)
        if (!multiply_fits(dataset->elements, dataset->dims[axis], &dataset->elements))
            return damaged(dataset, "shape");
    return multiply_fits(dataset->elements, H5Tget_size(dataset->type), &dataset->bytes) ||
           damaged(dataset, "shape");
}

static bool read_filters(struct dataset *dataset)
{
    int count = H5Pget_nfilters(dataset->creation);
    if (count < 0 || count > HDF5_MAX_FILTERS)
        return damaged(dataset, "list of filters");
    for (int i = 0; i < count; i++) {
        char name[32] = "";
        unsigned first_value = 0;
        H5Z_filter_t filter = H5Pget_filter2(dataset->creation, i, &(unsigned){0}, &(size_t){1},
                                             &first_value, sizeof name - 1, name, NULL);
        if (filter != FILTER_DEFLATE && filter != FILTER_SHUFFLE && filter != FILTER_FLETCHER32 &&
            filter != FILTER_LZF)
            return refuse(dataset, LAYOUT_UNSUPPORTED,
                          "is compressed with HDF5 filter %d (%s), which smfs lacks; " REPACK,
                          filter, *name ? name : "unnamed");
        if (filter == FILTER_SHUFFLE && dataset->record.dtype != DTYPE_STRING &&
            first_value != H5Tget_size(dataset->type))
            return damaged(dataset, "list of filters");
        dataset->record.filters[dataset->record.filter_count++] = (uint16_t)filter;
    }
    return true;
}

static bool read_fill_value(struct dataset *dataset)
{
    H5D_fill_value_t kind;
    return (H5Pfill_value_defined(dataset->creation, &kind) >= 0 &&
            (kind != H5D_FILL_VALUE_USER_DEFINED ||
             H5Pget_fill_value(dataset->creation, dataset->type, dataset->record.fill) >= 0)) ||
           damaged(dataset, "fill value");
}

static bool send_strings(struct dataset *dataset)
{
    if (dataset->elements > LIMIT_ENTRIES || dataset->bytes > LIMIT_MESSAGE_BYTES)
        return refuse(dataset, LAYOUT_OVER_LIMIT,
                      "has more than %d strings or %zu bytes of them; read it with h5py",
                      LIMIT_ENTRIES, LIMIT_MESSAGE_BYTES);
    AUTO(strings_free) struct strings strings;
    if (!strings_load(&strings, dataset->id, dataset->type, dataset->elements))
        return refuse(dataset, LAYOUT_DAMAGED, "has strings that libhdf5 cannot read; try h5py");
    for (size_t i = 0; i < strings.count; i++)
        SEND(RECORD_VALUE, string_at(&strings, i));
    dataset->record.layout = LAYOUT_VALUES;
    return true;
}

static bool send_compact(struct dataset *dataset)
{
    static char values[UINT16_MAX];
    if (dataset->bytes > sizeof values || H5Dget_storage_size(dataset->id) != dataset->bytes ||
        H5Dread(dataset->id, dataset->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
        return damaged(dataset, "header");
    SEND(RECORD_VALUE, {values, dataset->bytes});
    dataset->record.layout = LAYOUT_VALUES;
    return true;
}

/* Returns whether the chunk reaches past the dataset's edge. */
static bool place_chunk(const struct dataset *dataset, uint64_t number, hsize_t *start)
{
    bool is_partial = false;
    for (size_t axis = dataset->record.rank; axis-- > 0;) {
        uint64_t across = divide_up(dataset->dims[axis], dataset->chunk_dims[axis]);
        start[axis] = number % across * dataset->chunk_dims[axis];
        is_partial |= dataset->dims[axis] - start[axis] < dataset->chunk_dims[axis];
        number /= across;
    }
    return is_partial;
}

static bool send_chunks(struct dataset *dataset)
{
    hsize_t stored;
    unsigned options;
    if (H5Pget_chunk(dataset->creation, HDF5_MAX_RANK, dataset->chunk_dims) !=
            dataset->record.rank ||
        H5Pget_chunk_opts(dataset->creation, &options) < 0 ||
        H5Dget_num_chunks(dataset->id, dataset->space, &stored) < 0)
        return damaged(dataset, "index of chunks");
    uint64_t grid = 1;
    for (size_t axis = 0; axis < dataset->record.rank; axis++) {
        if (!dataset->chunk_dims[axis])
            return damaged(dataset, "shape of chunks");
        grid *= divide_up(dataset->dims[axis], dataset->chunk_dims[axis]);
    }
    if (stored && grid > LIMIT_HDF5_CHUNKS)
        return refuse(dataset, LAYOUT_OVER_LIMIT, "has more than %d chunks; " REPACK,
                      LIMIT_HDF5_CHUNKS);
    for (uint64_t number = 0; number < grid && stored; number++) {
        hsize_t start[HDF5_MAX_RANK];
        bool is_partial = place_chunk(dataset, number, start);
        struct chunk_record chunk = {number};
        note_progress();
        if (!driver_find_chunk(dataset->id, start, &chunk))
            continue;
        if (is_partial && options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS)
            chunk.skipped_filters = UINT32_MAX;
        SEND(RECORD_CHUNK, BYTES_OF(chunk));
        stored--;
    }
    dataset->record.layout = LAYOUT_CHUNKED;
    /* A chunk that is stored but not found must not pass for one that was never written. */
    return !stored || damaged(dataset, "index of chunks");
}

static bool locate_data(struct dataset *dataset, uint64_t user_block)
{
    dataset->record.layout = LAYOUT_VALUES;
    if (!dataset->elements)
        return true;
    /* The usual case needs no property list, which is slow to make. An address that is undefined
     * has the user block added too. */
    haddr_t offset = H5Dget_offset(dataset->id);
    if (dataset->record.dtype != DTYPE_STRING && offset != HADDR_UNDEF && offset > user_block) {
        dataset->record.layout = LAYOUT_CONTIGUOUS;
        dataset->record.offset = offset;
        return H5Dget_storage_size(dataset->id) == dataset->bytes ||
               damaged(dataset, "shape or size");
    }
    dataset->creation = H5Dget_create_plist(dataset->id);
    H5D_layout_t layout = H5Pget_layout(dataset->creation);
    if (layout == H5D_LAYOUT_ERROR)
        return damaged(dataset, "header");
    if (layout == H5D_VIRTUAL || H5Pget_external_count(dataset->creation) != 0)
        return refuse(dataset, LAYOUT_UNSUPPORTED, ELSEWHERE);
    if (!read_filters(dataset))
        return false;
    if (dataset->record.dtype == DTYPE_STRING)
        return send_strings(dataset);
    if (layout == H5D_COMPACT)
        return send_compact(dataset);
    if (layout == H5D_CONTIGUOUS && H5Dget_storage_size(dataset->id))
        return damaged(dataset, "address");
    dataset->record.layout = LAYOUT_UNWRITTEN;
    return read_fill_value(dataset) && (layout != H5D_CHUNKED || send_chunks(dataset));
}

static void send_record(struct dataset *dataset, struct span path)
{
    size_t dims_size = dataset->record.rank * sizeof *dataset->dims;
    bool is_chunked = dataset->record.layout == LAYOUT_CHUNKED;
    dataset->record.path_size = (uint32_t)path.size;
    SEND(RECORD_DATASET, BYTES_OF(dataset->record), {(const char *)dataset->dims, dims_size},
         {(const char *)dataset->chunk_dims, is_chunked ? dims_size : 0}, path,
         span_of(dataset->reason));
}

void send_dataset(hid_t id, struct span path, uint64_t user_block)
{
    struct dataset dataset = {id, H5Dget_type(id), H5Dget_space(id), H5I_INVALID_HID,
                              .record.dtype = DTYPE_OBJECT};
    if (read_outline(&dataset))
        locate_data(&dataset, user_block);
    send_record(&dataset, path);
    if (dataset.creation >= 0)
        H5Pclose(dataset.creation);
    H5Sclose(dataset.space);
    H5Tclose(dataset.type);
}

void send_external_link(struct span path)
{
    struct dataset dataset = {.record.dtype = DTYPE_OBJECT};
    refuse(&dataset, LAYOUT_UNSUPPORTED, ELSEWHERE);
    send_record(&dataset, path);
}

void send_too_new(struct span path, const char *cause)
{
    struct dataset dataset = {.record.dtype = DTYPE_OBJECT};
    refuse(&dataset, LAYOUT_UNSUPPORTED,
           "seems to need a later libhdf5 than %d.%d (%s); " HDF5_REWRITE_IT, H5_VERS_MAJOR,
           H5_VERS_MINOR, cause);
    send_record(&dataset, path);
}
