/* Each plot is a run of gnuplot, whose input and output are files in memory. */
#include "plot.h"

#include <err.h>
#include <errno.h>
#include <math.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICKS_MAX = 8 };

const char *const run_colours[RUNS_MAX] = {"#1f5fa8", "#d55e00", "#009e73", "#b0479b",
                                           "#c99700", "#56b4e9", "#444444", "#8c564b",
                                           "#6a3d9a", "#7f9a1e", "#e7298a", "#999999"};

static void write_ticks(const Plot *plot, FILE *script)
{
    double first = plot->points[0].x, last = plot->points[plot->count - 1].x;
    double gap = log2(last / first) / TICKS_MAX, shown = 0;
    fprintf(script, "set logscale x 2\nset xrange [%.17g:%.17g]\nset xtics (",
            first / exp2(gap / 3), last * exp2(gap / 3));
    for (int i = 0; i < plot->count; i++) {
        double x = plot->points[i].x;
        if (shown && log2(x / shown) < gap)
            continue;
        Figure label = plot->axis == ALONG_BYTES ? size_of(x) : (Figure){""};
        if (plot->axis == ALONG_RANKS)
            snprintf(label.text, sizeof label.text, "%.0f", x);
        fprintf(script, "%s'%s' %.17g", shown ? ", " : "", label.text, x);
        shown = x;
    }
    fprintf(script, ")\nset xlabel '%s'\n", plot->axis == ALONG_BYTES ? "size" : "ranks");
}

static void write_scale(const Plot *plot, bool has_bars, FILE *script)
{
    double least = INFINITY, most = plot->has_unit_line;
    for (int i = 0; i < plot->count; i++)
        least = fmin(least, plot->points[i].low), most = fmax(most, plot->points[i].high);
    if (plot->may_be_logarithmic && !has_bars && least > 0 && most > 30 * least)
        fputs("set logscale y\n", script);
    else
        fprintf(script, "set yrange [0:%.17g]\n", most ? 1.1 * most : 1);
    if (plot->has_unit_line)
        fputs("set arrow from graph 0, first 1 to graph 1, first 1 nohead dashtype 2\n", script);
}

static void write_script(const Plot *plot, FILE *script)
{
    bool has_bars = plot->points[0].x == plot->points[plot->count - 1].x;
    fputs("set terminal svg size 520,300 dynamic font 'sans-serif,12' noenhanced\n"
          "unset key\nset border 3 linecolor '#888888'\nset tics nomirror textcolor '#333333'\n"
          "set grid ytics linetype 1 linecolor '#e4e4e4'\nset style fill solid noborder\n"
          "set format y '%g'\nunset mytics\n",
          script);
    write_scale(plot, has_bars, script);
    if (!has_bars)
        write_ticks(plot, script);
    int last_run = 0;
    for (int run = 0; run < RUNS_MAX; run++) {
        fprintf(script, "$run%d << END\n", run);
        for (const Point *point = plot->points; point < plot->points + plot->count; point++) {
            if (point->run != run)
                continue;
            fprintf(script, "%.17g %.9g %.9g %.9g\n", has_bars ? run : point->x, point->y,
                    point->low, point->high);
            last_run = run;
        }
        fputs("END\n", script);
    }
    if (has_bars) {
        fprintf(script, "set xrange [-0.8:%d.8]\nset boxwidth 0.6\nset xtics ('A' 0", last_run);
        for (int run = 1; run <= last_run; run++)
            fprintf(script, ", '%c' %d", 'A' + run, run);
        fputs(")\n", script);
    }
    /* Quartiles are plain lines, since gnuplot's error bars blank what lies under their points. */
    unsigned drawn = 0;
    for (const Point *point = plot->points; point < plot->points + plot->count; point++) {
        if (drawn >> point->run & 1)
            continue;
        const char *colour = run_colours[point->run];
        fprintf(script,
                "%s $run%d using 1:2 with %s linecolor '%s', "
                "$run%d using 1:3:(0):($4 - $3) with vectors nohead linewidth 1.5 linecolor '%s'",
                drawn ? "," : "plot", point->run,
                has_bars ? "boxes" : "linespoints pointtype 7 pointsize 0.6 linewidth 2", colour,
                point->run, has_bars ? "black" : colour);
        drawn |= 1U << point->run;
    }
    fputc('\n', script);
}

static FILE *open_scratch(void)
{
    FILE *file = fdopen(memfd_create("plot", MFD_CLOEXEC), "w+");
    if (!file)
        err(EXIT_FAILURE, "cannot make a scratch file");
    return file;
}

static void run_gnuplot(FILE *script, FILE *picture)
{
    char *words[] = {"gnuplot", "--default-settings", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(script), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(picture), STDOUT_FILENO);
    pid_t child;
    int status;
    if ((errno = posix_spawnp(&child, *words, &actions, NULL, words, environ)))
        err(EXIT_FAILURE, "a report needs gnuplot (Debian's gnuplot-nox); install it, or copy the "
                          "JSON files to a machine that has it");
    posix_spawn_file_actions_destroy(&actions);
    if (waitpid(child, &status, 0) < 0 || status)
        errx(EXIT_FAILURE, "gnuplot failed; a report needs version 5 or later");
}

void plot_write(const Plot *plot, FILE *output)
{
    FILE *script = open_scratch(), *picture = open_scratch();
    write_script(plot, script);
    fseek(script, 0, SEEK_SET);
    run_gnuplot(script, picture);
    fseek(picture, 0, SEEK_SET);
    /* The prologue of XML has no place in a page, and titles would show as tips. */
    char *line = NULL;
    for (bool has_begun = false; getline(&line, &(size_t){}, picture) > 0;
         free(line), line = NULL) {
        has_begun |= !strncmp(line, "<svg", strlen("<svg"));
        char *title = strstr(line, "<title>"), *end = title ? strstr(title, "</title>") : NULL;
        if (end)
            memmove(title, end + strlen("</title>"), strlen(end + strlen("</title>")) + 1);
        if (has_begun)
            fputs(line, output);
    }
    free(line);
    fclose(script);
    fclose(picture);
}
