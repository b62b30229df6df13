/* A program of its own, which prints the man page from the verbs' texts and the option tables. */
#include "command.h"

#include <stdio.h>

/* Text in which nothing has a meaning to roff. */
static void print_text(const char *text)
{
    for (const char *c = text; *c; c++) {
        if (*c == '.' && (c == text || c[-1] == '\n'))
            fputs("\\&.", stdout);
        else if (*c == '-')
            fputs("\\-", stdout);
        else if (*c == '\'')
            fputs("\\(aq", stdout);
        else if (*c == '\\')
            fputs("\\e", stdout);
        else
            putchar(*c);
    }
}

static void print_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_text(text);
    fputs(after, stdout);
}

static void print_heading(const char *title)
{
    print_between(".PP\n", title, ":\n");
}

static void print_option(const hm_option_info *option, const char *spelling, const char *value)
{
    print_between(".TP\n\\fB", spelling, "\\fR");
    if (option->hint)
        print_between(" \\fI", option->hint, "\\fR");
    print_between("\n", option->help, "\n");
    if (value)
        print_between("(default ", value, ")\n");
}

static void print_verb(const verb *action)
{
    print_between(".SS harmonium ", action->name, " ");
    print_between("", action->usage, "\n");
    print_text(action->description);
    if (action->print_details) {
        fputs(".nf", stdout); /* the details begin with a new line */
        action->print_details();
        puts(".fi");
    }
    print_options(action, &(help_style){print_heading, print_option});
    print_heading("Examples");
    print_between(".PP\n.EX\n", action->examples, ".EE\n");
}

int main(void)
{
    printf(".TH HARMONIUM 1 \"\" \"Harmonium %s\" \"User Commands\"\n", hm_version());
    puts(".nr HY 0\n"
         ".nh\n"
         ".ad l\n"
         ".SH NAME\n"
         "harmonium \\- train and use Restricted Boltzmann Machines\n"
         ".SH SYNOPSIS\n"
         "\\fBharmonium\\fR \\fICOMMAND\\fR [\\fIARGUMENTS\\fR] [\\fIOPTIONS\\fR]\n"
         ".br\n"
         "\\fBharmonium \\-\\-version\\fR\n"
         ".SH DESCRIPTION\n"
         "The same data, options and seed give the same model file on every device.\n"
         "Results go to standard output; notes, progress and errors go to standard error.");
    for (size_t i = 0; verbs[i]; i++) {
        print_between(".TP 12\n.B ", verbs[i]->name, "\n");
        print_between("", verbs[i]->summary, "\n");
    }
    puts(".SH COMMANDS");
    for (size_t i = 0; verbs[i]; i++)
        print_verb(verbs[i]);
    puts(".SH SEVERAL MACHINES\n"
         "\\fBmpirun \\-n\\fR \\fIRANKS\\fR \\fBharmonium\\-mpi\\fR runs \\fBtrain\\fR, "
         "\\fBfinetune\\fR,\n"
         "\\fBeval\\fR and \\fBsample\\fR with the same options, to the same results.\n"
         ".SH EXIT STATUS\n"
         "0 for success, 1 for a failure or a difference found by \\fBverify\\fR,\n"
         "and 2 for wrong usage.\n"
         ".SH FILES\n"
         ".TP\n"
         ".I $XDG_CACHE_HOME/harmonium\n"
         "Compiled OpenCL programs, by default in \\fI\\(ti/.cache/harmonium\\fR.\n"
         "They may be deleted at any time.");
    return fflush(stdout) != 0 || ferror(stdout);
}
