#include <assert.h>
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "systemd/sd-daemon.h"

int sd_notify(int unset_environment, const char *state)
{
    assert(!unset_environment);
    (void)unset_environment;
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name)
        return 0;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t length = strlen(name);
    if ((*name != '/' && *name != '@') || length >= sizeof address.sun_path)
        return -EINVAL;
    memcpy(address.sun_path, name, length + 1);
    if (*name == '@') /* an abstract socket */
        address.sun_path[0] = '\0';

    const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sender < 0)
        return -errno;
    const ssize_t sent =
        sendto(sender, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    const int result = sent < 0 ? -errno : 1;
    close(sender);
    return result;
}
