/* A fixture that runs each test in an empty folder of its own, and helpers for the files in it. */
#ifndef HM_TESTS_FOLDER_H
#define HM_TESTS_FOLDER_H

#include <check.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char test_folder[32];

static inline void enter_folder(void)
{
    snprintf(test_folder, sizeof test_folder, "/tmp/harmonium-XXXXXX");
    ck_assert(mkdtemp(test_folder) && chdir(test_folder) == 0);
}

static inline int remove_entry(const char *path, const struct stat *about, int kind,
                               struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static inline void remove_folder(void)
{
    ck_assert(chdir("/") == 0 && nftw(test_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static inline void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    ck_assert(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static inline void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

/* Returns the size of a file, which must be less than `capacity`. */
static inline size_t read_file(const char *path, void *bytes, size_t capacity)
{
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "cannot open %s", path);
    const size_t size = fread(bytes, 1, capacity, file);
    ck_assert(fclose(file) == 0 && size < capacity);
    return size;
}

/* Hidden ones too. */
static inline size_t files_in_folder(void)
{
    glob_t found;
    ck_assert(glob("*", GLOB_PERIOD, NULL, &found) == 0);
    const size_t count = found.gl_pathc - 2; /* less . and .. */
    globfree(&found);
    return count;
}

#endif
