/* --help, from the verbs' texts and the option tables. */
#include "command.h"

#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 22, LINE_WIDTH = 80 };

void print_overview(const verb *const *verbs)
{
    puts("Harmonium trains Restricted Boltzmann Machines, to the same bits on any device.\n"
         "\n"
         "Usage: harmonium COMMAND [ARGUMENTS] [OPTIONS]\n"
         "\n"
         "Commands:");
    for (; *verbs; verbs++)
        printf("  %-12s%s\n", (*verbs)->name, (*verbs)->summary);
    puts("\n"
         "Examples:\n"
         "  harmonium train images.idx.gz --hidden 500 -o model.safetensors\n"
         "  harmonium transform model.safetensors images.idx.gz -o features.npy\n"
         "\n"
         "'harmonium COMMAND --help' lists a command's options and their defaults.\n"
         "'harmonium --version' prints the version.");
}

static int print_spelling(const hm_option_info *option)
{
    const char *name = option->name;
    if (option == &flag_table[FLAG_OUTPUT] || option == &flag_table[FLAG_HELP])
        return printf("  -%c, --%s", name[0], name);
    if (!option->hint && option->default_value)
        return printf("  --%s, --no-%s", name, name);
    return printf("  %s%s", name[1] ? "--" : "-", name);
}

static void print_option(const hm_option_info *option)
{
    int column = print_spelling(option);
    if (option->hint)
        column += printf(" %s", option->hint);
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    column += printf("%*s%s", HELP_COLUMN - column, "", option->help);

    const char *value = option->default_value;
    if (value && !option->hint)
        value = strcmp(value, "true") == 0 ? "on" : "off";
    if (value && column + strlen(" (default )") + strlen(value) > LINE_WIDTH)
        printf("\n%*s", HELP_COLUMN - 1, "");
    if (value)
        printf(" (default %s)", value);
    putchar('\n');
}

static void print_groups(const verb *action, unsigned groups, const char *title)
{
    if (!(action->groups & groups))
        return;
    printf("\n%s:\n", title);
    for (size_t i = 0; option_of(action, i); i++)
        if (option_of(action, i)->group & groups)
            print_option(option_of(action, i));
}

void print_help(const verb *action)
{
    printf("Usage: harmonium %s %s\n\n%s", action->name, action->usage, action->description);
    if (action->print_details)
        action->print_details();
    puts("\nOptions:");
    for (size_t i = 0; hm_option_at(i); i++)
        if (names_option(action, hm_option_at(i)))
            print_option(hm_option_at(i));
    for (flag which = 0; which < FLAG_COUNT; which++)
        if (takes_flag(action, which))
            print_option(&flag_table[which]);
    print_groups(action, HM_OPTIONS_TRAINING | HM_OPTIONS_FINETUNING, "Training");
    print_groups(action, HM_OPTIONS_DATA, "Reading data");
    print_groups(action, HM_OPTIONS_DEVICE, "Device (the result is the same on each)");
    printf("\nExamples:\n%s", action->examples);
}
