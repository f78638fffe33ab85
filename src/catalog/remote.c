#include "catalog/remote.h"

#include "base/escape.h"
#include "formats/registry.h"

#define MOUNT "mount it with: mkdir remote && rclone mount --daemon --read-only --buffer-size 0"

struct url {
    const char *text;
    struct span scheme;
    struct span host; /* or the bucket */
    struct span path; /* after the slash that ends the host */
};

static struct url split_url(const char *text)
{
    struct span rest = span_of(strstr(text, "://") + strlen("://"));
    struct url url = {
        .text = text, .scheme = span_before(span_of(text), ':'), .host = span_before(rest, '/')};
    url.path = span_from(rest, url.host.size + 1);
    return url;
}

/* rclone's name for the service; or NULL. */
static const char *backend_of(struct span scheme)
{
    if (span_among(scheme, WORDS("s3", "s3a")))
        return "s3";
    if (span_among(scheme, WORDS("gs", "gcs")))
        return "gcs";
    return span_among(scheme, WORDS("az", "abfs")) ? "azureblob" : NULL;
}

static void print_bucket_mount(struct buffer *out, struct url url)
{
    AUTO(buffer_free) struct buffer remote = {0};
    buffer_printf(&remote, ":%s,env_auth:", backend_of(url.scheme));
    buffer_add_span(&remote, url.host);
    buffer_add_text(out, MOUNT);
    add_shell_word(out, &remote);
    buffer_printf(out, " remote, and then open remote/%s", url.path.data);
}

/* rclone mounts only folders, and finds their files in the page that lists them. */
static void print_web_mount(struct buffer *out, struct url url)
{
    AUTO(buffer_free) struct buffer folder = {0};
    struct span file =
        formats_know_extension(url.path.data) ? span_after_last(url.path, '/') : SPAN("");
    buffer_add(&folder, url.text, strlen(url.text) - file.size);
    buffer_add_text(&folder, span_ends_with(buffer_span(&folder), "/") ? "" : "/");
    buffer_add_text(out, "download it, or if the server lists its folder, " MOUNT " --http-url");
    add_shell_word(out, &folder);
    buffer_printf(out, " :http: remote, and then open remote/%s", file.data);
}

/* The hub lists no folders, and rclone has no backend for it. */
static void print_download(struct buffer *out, struct span repository)
{
    AUTO(buffer_free) struct buffer name = {0};
    struct span owner = span_before(repository, '/');
    struct span model = span_before(span_from(repository, owner.size + 1), '/');
    buffer_add_span(&name, span_head(repository, owner.size + (model.size ? model.size + 1 : 0)));
    buffer_add_text(out, "rclone cannot mount the hub, so fetch it with: hf download");
    add_shell_word(out, &name);
    buffer_add_text(out, ", and then open the folder that this prints");
}

bool refuse_url(const char *text, struct error *error)
{
    AUTO(buffer_free) struct buffer advice = {0};
    struct url url = split_url(text);
    if (span_is(url.scheme, "hf"))
        print_download(&advice, span_of(url.host.data));
    else if (span_among(url.host, WORDS("huggingface.co", "hf.co")))
        print_download(&advice, url.path);
    else if (backend_of(url.scheme))
        print_bucket_mount(&advice, url);
    else if (span_among(url.scheme, WORDS("http", "https")) && !strchr(text, '?'))
        print_web_mount(&advice, url);
    else
        buffer_add_text(&advice, "download the model, or mount its folder with rclone");
    return fail(error, ERROR_NOT_FOUND, "%s is a URL; %s (see REMOTE MODELS in smfs(1))", text,
                buffer_text(&advice));
}
