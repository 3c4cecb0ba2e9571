/* A flag's value, a line of a file and a batch system's list are all read by one grammar: words,
 * apart by commas or spaces, each of which names hosts or describes those named last.
 *
 *   h1  h1:4  user@h1  10.0.0.1:4  [fd00::1]:4  n[01-16,20]:4     name hosts
 *   4  slots=4  max_slots=8  user=me  ifhn=...                    describe them
 */
#include "hosts.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"
#include "text.h"

enum { FIRST_READ = 4096, LONGEST_FILE = 64 << 20 };

static const char separators[] = ", \t\r\n";

typedef struct {
    HostList *list;
    int first;      /* the entries from here on are those named last */
    bool has_slots; /* and their slots were given */
    const char *source;
    Problem *problem;
} Reader;

void hosts_add(HostList *list, const char *name, int slots)
{
    list->entries = grow(list->entries, list->count, sizeof(HostEntry));
    list->entries[list->count++] = (HostEntry){copy_text(name), slots};
}

void hosts_clear(HostList *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->entries[i].name);
    free(list->entries);
    *list = (HostList){};
}

static bool reject(const Reader *reader, const char *word, const char *why)
{
    char shown[81];
    snprintf(shown, sizeof shown, "%s", word);
    text_make_printable(shown);
    return refuse(reader->problem, STATUS_USAGE, "%s: \"%s\" %s", reader->source, shown, why);
}

static bool is_safe(const char *name)
{
    for (const char *letter = name; *letter; letter++) {
        bool is_first = letter == name || letter[-1] == '@';
        if (!isalnum((unsigned char)*letter) && !strchr(is_first ? "_:" : "_:-.@", *letter))
            return false;
    }
    return *name && strlen(name) < HOST_NAME_CAPACITY;
}

static bool add_name(Reader *reader, const char *name)
{
    if (!is_safe(name))
        return reject(reader, name, "is not a host's name");
    if (reader->list->count == MOST_HOSTS)
        return reject(reader, name, "is one host too many: the limit is 1048576");
    hosts_add(reader->list, name, 1);
    return true;
}

/* Adds the names that start with `prefix` and go on as `pattern` allows, as in "[1-3,7]b[01-02]".
 */
static bool expand(Reader *reader, const char *word, const char *prefix, const char *pattern)
{
    char name[HOST_NAME_CAPACITY + 1];
    int plain = (int)strcspn(pattern, "[");
    int length = snprintf(name, sizeof name, "%s%.*s", prefix, plain, pattern);
    if (!pattern[plain] || length >= HOST_NAME_CAPACITY)
        return add_name(reader, name);
    const char *end = strchr(pattern + plain, ']');
    for (const char *range = pattern + plain; range != end;) {
        char *rest;
        long first = strtol(++range, &rest, 10), last = first;
        int width = (int)(rest - range);
        if (*rest == '-')
            last = strtol(rest + 1, &rest, 10);
        if (!end || !isdigit((unsigned char)*range) || last < first || last > INT_MAX ||
            (*rest != ',' && rest != end))
            return reject(reader, word, "has a range that is not like [1-4,7]");
        for (long number = first; number <= last; number++) {
            snprintf(name + length, sizeof name - length, "%0*ld", width, number);
            if (!expand(reader, word, name, end + 1))
                return false;
        }
        range = rest;
    }
    return true;
}

static bool set_slots(Reader *reader, const char *word, const char *text)
{
    int slots;
    if (!text_read_count(text, &slots) || strchr(text, ':'))
        return reject(reader, word, "does not give a number of slots from 1 to 9999999");
    for (int i = reader->first; i < reader->list->count; i++)
        reader->list->entries[i].slots = slots;
    return true;
}

static bool set_user(Reader *reader, const char *word, const char *user)
{
    for (int i = reader->first; i < reader->list->count; i++) {
        char **name = &reader->list->entries[i].name, *full = text_format("%s@%s", user, *name);
        free(*name);
        *name = full;
        if (!is_safe(full))
            return reject(reader, word, "does not give a user's name");
    }
    return true;
}

/* Interfaces are found without being named, and bindings are the flags' business. */
static bool describe(Reader *reader, const char *word)
{
    size_t length = strcspn(word, "=");
    const char *value = word[length] ? word + length + 1 : word;
    if (reader->first == reader->list->count)
        return reject(reader, word, "must follow a host's name");
    if (text_is_one_of(word, length, "max_slots max-slots slots_max slots-max"))
        return reader->has_slots || set_slots(reader, word, value);
    if (text_is_one_of(word, length, "user username"))
        return set_user(reader, word, value);
    if (text_is_one_of(word, length, "ifhn binding"))
        return true;
    if (value != word && !text_is_one_of(word, length, "slots slot cpu count np ncpus"))
        return reject(reader, word, "is not known; write HOST:SLOTS or HOST slots=SLOTS");
    reader->has_slots = true;
    return set_slots(reader, word, value);
}

static bool is_ipv6(const char *text)
{
    return inet_pton(AF_INET6, text, &(struct in6_addr){}) == 1;
}

static bool read_word(Reader *reader, char *word)
{
    if (word[strcspn(word, ":=")] == '=' || !word[strspn(word, "0123456789")])
        return describe(reader, word);
    reader->first = reader->list->count;
    reader->has_slots = false;
    char *rest = word;
    if (is_ipv6(word))
        return add_name(reader, word);
    if (*word == '[' && strchr(word, ']')) {
        const char *address = strsep(&rest, "]") + 1;
        if (!is_ipv6(address) || (*rest && *rest != ':'))
            return reject(reader, address, "is not an IPv6 address");
        if (!add_name(reader, address))
            return false;
        strsep(&rest, ":");
    } else if (!expand(reader, word, "", strsep(&rest, ":"))) {
        return false;
    }
    while (rest)
        if (!describe(reader, strsep(&rest, ":")))
            return false;
    return true;
}

/* Copies the next word, without the spaces that stand round its `=` or `:`. Returns what follows.
 */
static const char *take_word(const char *text, char *word)
{
    bool is_in_brackets = false;
    for (*word = '\0'; *text; word[1] = '\0', word++) {
        const char *next = text + strspn(text, " \t");
        if (*next == '=' || (*next == ':' && next[1] != ':'))
            text = next;
        if (strchr(separators, *text) && !(is_in_brackets && *text == ','))
            break;
        is_in_brackets = *text == '[' || (is_in_brackets && *text != ']');
        *word = *text++;
        if (*word == '=' || *word == ':')
            text += strspn(text, " \t");
    }
    return text;
}

static bool read_words(HostList *list, const char *text, const char *source, Problem *problem)
{
    Reader reader = {list, list->count, .source = source, .problem = problem};
    char *word = allocate(strlen(text) + 1);
    bool is_valid = true;
    while (is_valid && *(text += strspn(text, separators))) {
        text = take_word(text, word);
        is_valid = read_word(&reader, word);
    }
    free(word);
    return is_valid;
}

bool hosts_parse(HostList *list, const char *text, const char *source, Problem *problem)
{
    return read_words(list, text, source, problem) &&
           (list->count || refuse(problem, STATUS_USAGE, "%s names no host", source));
}

static bool read_lines(HostList *list, char *text, const char *path, Problem *problem)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    for (int number = 1; *text; number++) {
        char *line = text, source[PATH_MAX];
        text += strcspn(text, "\r\n");
        char *end = text;
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : *text != '\0';
        *end = line[strcspn(line, "#\r\n")] = '\0';
        line += strncmp(line, byte_order_mark, 3) == 0 ? 3 : 0;
        snprintf(source, sizeof source, "%s, line %d", path, number);
        if (!read_words(list, line, source, problem))
            return false;
    }
    return list->count || refuse(problem, STATUS_USAGE, "%s names no host", path);
}

bool hosts_read_file(HostList *list, const char *path, Problem *problem)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t length = 0;
    for (size_t room = FIRST_READ; room <= LONGEST_FILE && (!text || length == room / 2);
         room *= 2) {
        text = reallocate(text, room + 1, 1);
        length += file ? fread(text + length, 1, room - length, file) : 0;
    }
    text[length] = '\0';
    bool is_valid = false;
    if (!file || ferror(file))
        refuse(problem, STATUS_USAGE, "cannot read the host file %s: %s", path, strerror(errno));
    else if (strlen(text) < length)
        refuse(problem, STATUS_USAGE, "%s is not plain text; save it as UTF-8", path);
    else if (length == LONGEST_FILE)
        refuse(problem, STATUS_USAGE, "%s is too long: a host file has under 64 MiB", path);
    else
        is_valid = read_lines(list, text, path, problem);
    if (file)
        fclose(file);
    free(text);
    return is_valid;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Takes "4(x2),1". Returns false unless that has a count for each host. */
static bool read_slurm_counts(HostList *list, const char *text)
{
    int index = 0;
    while (text && *text) {
        int slots = 0, hosts = 1, length = 0;
        sscanf(text, "%7d%n(x%7d)%n", &slots, &length, &hosts, &length);
        if (slots < 1 || hosts > list->count - index)
            return false;
        while (hosts-- > 0)
            list->entries[index++].slots = slots;
        text += length + (text[length] == ',');
    }
    return index == list->count;
}

bool hosts_in_slurm(void)
{
    return variable("SLURM_JOB_ID") && variable("SLURM_JOB_NODELIST");
}

bool hosts_of_allocation(HostList *list, Problem *problem)
{
    /* In a step, such as an interactive shell, the tasks are the step's and may leave hosts out. */
    if (hosts_in_slurm())
        return hosts_parse(list, variable("SLURM_JOB_NODELIST"), "SLURM_JOB_NODELIST", problem) &&
               (read_slurm_counts(list, variable("SLURM_TASKS_PER_NODE")) ||
                read_slurm_counts(list, variable("SLURM_JOB_CPUS_PER_NODE")) ||
                refuse(problem, STATUS_USAGE,
                       "neither SLURM_TASKS_PER_NODE nor SLURM_JOB_CPUS_PER_NODE has a count for "
                       "each of the %d hosts of SLURM_JOB_NODELIST",
                       list->count));
    if (variable("PBS_NODEFILE"))
        return hosts_read_file(list, variable("PBS_NODEFILE"), problem);
    if (variable("LSB_MCPU_HOSTS"))
        return hosts_parse(list, variable("LSB_MCPU_HOSTS"), "LSB_MCPU_HOSTS", problem);
    return true;
}

const char *hosts_own_name(void)
{
    static char name[HOST_NAME_MAX + 1];
    if (!*name)
        gethostname(name, sizeof name - 1);
    return name;
}

bool hosts_is_loopback(const char *name)
{
    return text_is_one_of(name, strlen(name), "localhost localhost.localdomain 127.0.0.1 ::1");
}

static bool is_short_for(const char *name, const char *full)
{
    return text_is_one_of(full, strcspn(full, "."), name);
}

bool hosts_is_this_one(const char *name)
{
    const char *own = hosts_own_name(), *in_slurm = variable("SLURMD_NODENAME");
    return hosts_is_loopback(name) || strcasecmp(name, own) == 0 || is_short_for(name, own) ||
           is_short_for(own, name) || (in_slurm && strcmp(name, in_slurm) == 0);
}
