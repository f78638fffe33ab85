#include "mount/arguments.h"
#include "base/path.h"
#include "mount/log.h"
#include "mount/workers.h"

#include <stdio.h>
#include <unistd.h>

#define USAGE "usage: smfs [-f] [-d] [-s] [-o OPTIONS] MODEL... MOUNTPOINT\n"

static const char help[] =
    USAGE "\n"
          "Mounts a machine learning model as read-only files. MODEL is a file, folder or\n"
          "archive of TensorFlow, Keras, HDF5, TFLite, TF.js, ONNX, PyTorch, safetensors,\n"
          "GGUF, Orbax or NumPy, or a Hugging Face folder.\n"
          "\n"
          "  -f                    stay in the foreground\n"
          "  -d                    stay in the foreground, and print every request\n"
          "  -s                    serve requests on one thread\n"
          "  -h, --help            print this help\n"
          "  -V, --version         print the version\n"
          "\n"
          "How the model is opened (join several with commas):\n"
          "  -o all                show every model below MODEL, and follow new saves\n"
          "  -o tags=TAG+TAG       use the meta graph with these tags, such as serve+gpu\n"
          "  -o variant=NAME       open this variant of a Hugging Face folder, such as fp16\n"
          "  -o names              use variable names as paths, not checkpoint keys\n"
          "  -o nest               make directories at the dots in names, as at slashes\n"
          "  -o noverify           read data even if it fails its checksum\n"
          "\n"
          "Show a model that is computed from MODEL; these apply in this order:\n"
          "  -o average[=N]        average the checkpoints of a run, or its last N\n"
          "  -o adapter=DIR        merge the LoRA adapter in DIR\n"
          "  -o layout=pytorch     lay Keras or TensorFlow weights out for torch.nn\n"
          "  -o minus=OTHER        subtract the weights of the model OTHER\n"
          "\n"
          "How it is mounted (mount.fuse3(8) has more):\n"
          "  -o nonempty           allow a MOUNTPOINT that has files in it\n"
          "  -o direct_io          bypass the page cache: faster once, but no shared mmap\n"
          "  -o uid=N              set the owner of the files\n"
          "  -o gid=N              set the group of the files\n"
          "  -o umask=MASK         withhold these permissions, such as 027\n"
          "  -o allow_other        let other users read the mount\n"
          "  -o allow_root         let root read the mount\n"
          "  -o auto_unmount       unmount if smfs is killed\n"
          "\n"
          "Exit status: 0 if mounted, 1 if not, 2 for a wrong command line.\n"
          "Unmount with fusermount3 -u MOUNTPOINT. Without FUSE, use smtool. See smfs(1).\n";

#define FIELD(pattern, field)                                                                      \
    {                                                                                              \
        pattern, offsetof(struct arguments, field), 1                                              \
    }

static const struct fuse_opt specification[] = {
    FIELD("uid=%u", uid),
    FIELD("gid=%u", gid),
    FIELD("umask=%o", umask),
    FIELD("nonempty", nonempty),
    FIELD("direct_io", direct_io),
    FIELD("max_read=%u", max_read),
    FUSE_OPT_KEY("max_read=", FUSE_OPT_KEY_KEEP),
    FUSE_OPT_END,
};

/* mount(8) passes these on, and each version of libfuse rejects some. */
static const char *const ignored_options[] = {
    "atime",         "noatime",  "relatime",   "norelatime",   "strictatime",
    "nostrictatime", "diratime", "nodiratime", "lazytime",     "nolazytime",
    "defaults",      "auto",     "noauto",     "nofail",       "_netdev",
    "user",          "users",    "nouser",     "kernel_cache", NULL};

/* Those of libfuse's high-level interface, which people add by habit. smfs knows best what may be
 * cached, and for how long. */
static const char *const tuning_options[] = {
    "ac_attr_timeout", "attr_timeout", "auto_cache",  "big_writes",       "entry_timeout",
    "hard_remove",     "intr",         "intr_signal", "negative_timeout", "noauto_cache",
    "noforget",        "readdir_ino",  "remember",    "use_ino",          NULL};

/* Returns 0 to consume the word, 1 to leave it for libfuse, or -1. */
static int take_word(void *context, const char *word, int key, struct fuse_args *left)
{
    struct arguments *arguments = context;
    struct error error;
    const char *copy = arena_copy(&arguments->arena, span_of(word), &error);
    if (!copy)
        return -1;
    if (key == FUSE_OPT_KEY_NONOPT) {
        BUFFER_PUSH(&arguments->paths, copy);
        return arguments->paths.failed ? -1 : 0;
    }
    arguments->tree.model.is_shared |= strcmp(word, "allow_other") == 0;
    return !tree_option_apply(&arguments->tree, copy) &&
           !span_among(span_of(word), ignored_options) &&
           !span_among(span_before(span_of(word), '='), tuning_options);
}

/* The source's name comes first, so that the user can override it, and the safeguards last. */
static bool add_mount_options(struct arguments *arguments)
{
    struct error error;
    const char *source = path_absolute_name(arguments->models[0], &arguments->arena, &error);
    const char *name = arena_printf(&arguments->arena, &error, "-ofsname=%s",
                                    source ? source : arguments->models[0]);
    AUTO(free_pointer) char *escaped = NULL;
    return name && fuse_opt_add_opt_escaped(&escaped, name) == 0 &&
           fuse_opt_insert_arg(&arguments->fuse, 1, escaped) == 0 &&
           fuse_opt_insert_arg(&arguments->fuse, 1, "-osubtype=smfs") == 0 &&
           fuse_opt_add_arg(&arguments->fuse, "-oro,nosuid,nodev,default_permissions") == 0;
}

bool arguments_parse(struct arguments *arguments, int count, char **words, enum exit_status *status)
{
    *arguments =
        (struct arguments){.uid = getuid(), .gid = getgid(), .fuse = FUSE_ARGS_INIT(count, words)};
    /* It comes first, so that the user can override it. Threads are started only as needed. */
    char threads[32];
    snprintf(threads, sizeof threads, "-omax_threads=%d", MOST_WORKERS);
    bool parsed = fuse_opt_parse(&arguments->fuse, arguments, specification, take_word) == 0 &&
                  fuse_opt_insert_arg(&arguments->fuse, 1, threads) == 0 &&
                  fuse_parse_cmdline(&arguments->fuse, &arguments->run) == 0;
    *status = EXIT_SUCCESS;
    if (parsed && arguments->run.show_help) {
        fputs(help, stdout);
        return false;
    }
    if (parsed && arguments->run.show_version) {
        printf("smfs %s (libfuse %s)\n", SMFS_VERSION, fuse_pkgversion());
        return false;
    }
    size_t path_count = BUFFER_COUNT(&arguments->paths, const char *);
    if (!parsed || path_count < 2) {
        fputs(USAGE "Try smfs --help.\n", stderr);
        *status = EXIT_USAGE;
        return false;
    }
    struct error error;
    if (!tree_options_check(&arguments->tree, &error)) {
        log_message("%s", error.message);
        *status = EXIT_USAGE;
        return false;
    }
    arguments->models = BUFFER_ITEMS(&arguments->paths, const char *);
    arguments->model_count = path_count - 1;
    arguments->mountpoint = arguments->models[arguments->model_count];
    *status = EXIT_NOT_MOUNTED;
    return add_mount_options(arguments);
}

void arguments_free(struct arguments *arguments)
{
    fuse_opt_free_args(&arguments->fuse);
    free(arguments->run.mountpoint);
    buffer_free(&arguments->paths);
    arena_free(&arguments->arena);
}
