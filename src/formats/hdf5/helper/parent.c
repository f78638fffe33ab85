#include "formats/hdf5/helper/parent.h"

#include "base/limits.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

static void put(struct span bytes)
{
    if (bytes.size && fwrite(bytes.data, bytes.size, 1, stdout) != 1)
        _exit(EXIT_FAILURE);
}

void send_parts(enum record_kind kind, const struct span *parts, size_t count)
{
    struct record_header header = {kind};
    for (size_t i = 0; i < count; i++)
        header.size += (uint32_t)parts[i].size;
    put(BYTES_OF(header));
    for (size_t i = 0; i < count; i++)
        put(parts[i]);
    if ((kind == RECORD_READ || kind == RECORD_END) && fflush(stdout) != 0)
        _exit(EXIT_FAILURE);
}

void fetch(uint64_t offset, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct read_record request = {offset + done, MIN(size - done, HDF5_LARGEST_READ)};
        SEND(RECORD_READ, BYTES_OF(request));
        for (size_t end = done + request.size; done < end;) {
            ssize_t got = recv(STDIN_FILENO, (char *)out + done, end - done, MSG_WAITALL);
            if (got <= 0)
                _exit(EXIT_FAILURE);
            done += (size_t)got;
        }
    }
}

void note_progress(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = LIMIT_HDF5_STEP_SECONDS}, NULL);
}
