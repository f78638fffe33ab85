#include "formats/hdf5/helper/driver.h"

#include "formats/hdf5/helper/parent.h"

#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

/* Metadata comes in small, neighbouring pieces, and each request costs two context switches. */
#define BLOCK_SIZE (16 * KIB)
#define BLOCK_COUNT 256

static struct {
    H5FD_t base;
    uint64_t size;
    uint64_t claimed_size;
    haddr_t end_of_addresses;
    struct chunk_record *wanted_chunk;
} file;

static const char *block_at(uint64_t start)
{
    static char blocks[BLOCK_COUNT][BLOCK_SIZE];
    static uint64_t ends[BLOCK_COUNT];
    size_t slot = start / BLOCK_SIZE % BLOCK_COUNT;
    uint64_t end = MIN(start + BLOCK_SIZE, file.size);
    if (ends[slot] != end)
        fetch(start, blocks[slot], end - start);
    ends[slot] = end;
    return blocks[slot];
}

static herr_t read_range(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                         void *out)
{
    if (file.wanted_chunk && type == H5FD_MEM_DRAW) {
        file.wanted_chunk->offset = offset;
        file.wanted_chunk->size = (uint32_t)size;
        return size <= UINT32_MAX ? 0 : -1;
    }
    /* Other drivers give zeros past the end, which could pass for a dataset's description. */
    if (!range_fits(offset, size, file.size))
        return -1;
    if (size >= BLOCK_SIZE) {
        fetch(offset, out, size);
        return 0;
    }
    for (size_t done = 0, part; done < size; done += part) {
        size_t within = (offset + done) % BLOCK_SIZE;
        part = MIN(size - done, BLOCK_SIZE - within);
        memcpy((char *)out + done, block_at(offset + done - within) + within, part);
    }
    return 0;
}

static herr_t refuse_write(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t offset,
                           size_t size, const void *bytes)
{
    return -1;
}

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t largest_address)
{
    return &file.base;
}

static herr_t close_file(H5FD_t *base)
{
    return 0;
}

static haddr_t get_end_of_addresses(const H5FD_t *base, H5FD_mem_t type)
{
    return file.end_of_addresses;
}

static herr_t set_end_of_addresses(H5FD_t *base, H5FD_mem_t type, haddr_t end)
{
    file.end_of_addresses = end;
    return 0;
}

static haddr_t get_end_of_file(const H5FD_t *base, H5FD_mem_t type)
{
    return MAX(file.size, file.claimed_size);
}

static const H5FD_class_t driver = {
#if H5_VERSION_GE(1, 13, 0)
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED,
#endif
    .name = "smfs",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_WEAK,
    .open = open_file,
    .close = close_file,
    .get_eoa = get_end_of_addresses,
    .set_eoa = set_end_of_addresses,
    .get_eof = get_end_of_file,
    .read = read_range,
    .write = refuse_write,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

/* Each object is visited once, and libhdf5's entries take many times the size that it counts. */
static bool keep_cache_small(hid_t access)
{
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Pget_mdc_config(access, &cache) < 0)
        return false;
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = 256 * KIB;
    cache.lower_hr_threshold = 0.5; /* it grows only if it misses most of the time */
    return H5Pset_mdc_config(access, &cache) >= 0;
}

hid_t driver_open_file(uint64_t size, uint64_t claimed_size)
{
    file.size = size;
    file.claimed_size = claimed_size;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (H5Pset_driver(access, H5FDregister(&driver), NULL) < 0 || !keep_cache_small(access))
        return H5I_INVALID_HID;
    return H5Fopen("model", H5F_ACC_RDONLY, access);
}

/* H5Dget_chunk_info walks the whole index for each chunk. A raw read looks it up, and then asks the
 * driver for just the range that is wanted here. */
bool driver_find_chunk(hid_t dataset, const hsize_t *start, struct chunk_record *chunk)
{
    char never_written;
    file.wanted_chunk = chunk;
    herr_t status =
        H5Dread_chunk(dataset, H5P_DEFAULT, start, &chunk->skipped_filters, &never_written);
    file.wanted_chunk = NULL;
    return status >= 0 && chunk->size;
}
