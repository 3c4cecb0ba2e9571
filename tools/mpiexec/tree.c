/* A launcher's messages to itself wait in a queue, so no handler runs inside another. */
#include "tree.h"

#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/fatal.h"
#include "branches.h"
#include "events.h"
#include "messages.h"
#include "text.h"
#include "uplink.h"

typedef struct {
    List link;
    char *line, *body;
} Letter;

Tree tree;

static List letters = {&letters, &letters};
static int timer = -1;

PRINTF_LIKE(4, 0)
static Letter *write_letter(const char *key, int host, const char *body, const char *format,
                            va_list arguments)
{
    Letter *letter = allocate(sizeof *letter);
    char *fields = text_format_list(format, arguments);
    letter->line = text_format("%s=%d %s", key, host, fields);
    letter->body = copy_text(body ? body : "");
    free(fields);
    return letter;
}

static Message message_in(const Letter *letter)
{
    return (Message){letter->line, letter->body, strlen(letter->body)};
}

static void discard(Letter *letter)
{
    free(letter->line);
    free(letter->body);
    free(letter);
}

void tree_report(const char *body, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Letter *letter = write_letter("from", tree.self, body, format, arguments);
    va_end(arguments);
    if (!tree.uplink) {
        list_append(&letters, &letter->link);
        return;
    }
    channel_send(tree.uplink, letter->body, strlen(letter->body), "%s", letter->line);
    discard(letter);
}

void tree_order(int to, const char *body, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Letter *letter = write_letter("to", to, body, format, arguments);
    va_end(arguments);
    Message message = message_in(letter);
    branches_relay(&message);
    if (to == EVERYONE || to == tree.self)
        list_append(&letters, &letter->link);
    else
        discard(letter);
}

bool tree_handle_own(void)
{
    if (list_is_empty(&letters))
        return false;
    Letter *letter = CONTAINER_OF(letters.next, Letter, link);
    Message message = message_in(letter);
    list_remove(&letter->link);
    messages_handle(&message);
    discard(letter);
    return true;
}

static void tick(Watch *watch)
{
    (void)watch;
    uint64_t seconds;
    if (read(timer, &seconds, sizeof seconds) < 0)
        return;
    branches_tick();
    if (tree.uplink)
        uplink_tick();
}

void tree_keep_time(void)
{
    static Watch watch = {tick};
    if (timer >= 0)
        return;
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    events_watch(timer, &watch);
    timerfd_settime(timer, 0, &(struct itimerspec){{.tv_sec = 1}, {.tv_sec = 1}}, NULL);
}
