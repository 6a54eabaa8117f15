#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"

bool rft_equals(const char *text, const char *other) {
    return text && other && strcmp(text, other) == 0;
}

bool rft_starts_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool rft_ends_with(const char *text, const char *suffix) {
    size_t length = text ? strlen(text) : 0, suffix_length = strlen(suffix);
    return text && length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool rft_contains(const char *text, const char *part) {
    return text && strstr(text, part);
}

bool rft_contains_any_case(const char *text, const char *part) {
    return text && strcasestr(text, part);
}

bool rft_split(rft_slice *rest, char separator, rft_slice *part) {
    if (!rest->length)
        return false;
    const char *found = memchr(rest->at, separator, rest->length);
    *part = (rft_slice){rest->at, found ? (size_t)(found - rest->at) : rest->length};
    size_t taken = part->length + (found != NULL);
    *rest = (rft_slice){rest->at + taken, rest->length - taken};
    return true;
}

bool rft_is_one_of(rft_slice word, const char *list) {
    for (rft_slice rest = rft_slice_of(list), member; rft_split(&rest, '|', &member);)
        if (rft_slices_equal(member, word))
            return true;
    return false;
}

const void *rft_find_last(const void *bytes, char wanted, size_t length) {
    const char *text = bytes;
    while (length-- > 0)
        if (text[length] == wanted)
            return text + length;
    return NULL;
}

/* Both start with digits. Of equal numbers, the one with more leading zeros comes first. */
static int compare_numbers(const char *a, const char *b) {
    size_t a_zeros = strspn(a, "0"), b_zeros = strspn(b, "0");
    size_t a_digits = strspn(a + a_zeros, "0123456789"),
           b_digits = strspn(b + b_zeros, "0123456789");
    if (a_digits != b_digits)
        return a_digits < b_digits ? -1 : 1;
    int order = memcmp(a + a_zeros, b + b_zeros, a_digits);
    return order ? order : (a_zeros < b_zeros) - (a_zeros > b_zeros);
}

int rft_compare_naturally(const char *a, const char *b) {
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    size_t number = same;
    while (number > 0 && rft_is_digit(a[number - 1]))
        number--;
    int order = 0;
    if (rft_is_digit(a[number]) && rft_is_digit(b[number]))
        order = compare_numbers(a + number, b + number);
    return order ? order : (unsigned char)a[same] - (unsigned char)b[same];
}

const char *rft_base_name(const char *path) {
    const char *name = path;
    for (; *path; path++)
        if (*path == '/' || *path == '\\')
            name = path + 1;
    return name;
}

bool rft_parse_integer(rft_slice text, int64_t *value) {
    bool negative = text.length && text.at[0] == '-';
    int64_t total = 0;
    if (text.length == (size_t)negative)
        return false;
    for (size_t i = negative; i < text.length; i++) {
        int digit = text.at[i] - '0';
        if (!rft_is_digit(text.at[i]) || __builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, negative ? -digit : digit, &total))
            return false;
    }
    *value = total;
    return true;
}

bool rft_parse_real(rft_slice text, double *value) {
    char copy[400], *end;
    if (!text.length || text.length >= sizeof copy)
        return false;
    memcpy(copy, text.at, text.length);
    copy[text.length] = '\0';
    double parsed = strtod(copy, &end);
    if (end != copy + text.length || !isfinite(parsed))
        return false;
    *value = parsed;
    return true;
}

char *rft_copy_slice(rft_arena *arena, rft_slice text) {
    char *copy = rft_alloc(arena, text.length + 1, 1);
    return text.length ? memcpy(copy, text.at, text.length) : copy;
}

char *rft_copy(rft_arena *arena, const char *text) {
    return text ? rft_copy_slice(arena, rft_slice_of(text)) : NULL;
}

/* Makes room for `length` more bytes and a NUL. */
static char *reserve(rft_buffer *buffer, size_t length) {
    if (buffer->capacity - buffer->length <= length) {
        size_t capacity = 2 * buffer->capacity + length + 16;
        buffer->bytes = rft_grow(buffer->arena, buffer->bytes, buffer->capacity, capacity, 1);
        buffer->capacity = capacity;
    }
    return buffer->bytes + buffer->length;
}

void rft_put_slice(rft_buffer *buffer, rft_slice text) {
    char *at = reserve(buffer, text.length);
    if (text.length)
        memcpy(at, text.at, text.length);
    at[text.length] = '\0';
    buffer->length += text.length;
}

void rft_put(rft_buffer *buffer, const char *text) {
    rft_put_slice(buffer, rft_slice_of(text));
}

void rft_put_char(rft_buffer *buffer, char c) {
    rft_put_slice(buffer, (rft_slice){&c, 1});
}

void rft_put_format_list(rft_buffer *buffer, const char *format, va_list arguments) {
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int needed = vsnprintf(small, sizeof small, format, again);
    va_end(again);
    size_t length = needed > 0 ? (size_t)needed : 0;
    if (length < sizeof small) {
        rft_put_slice(buffer, (rft_slice){small, length});
        return;
    }
    vsnprintf(reserve(buffer, length), length + 1, format, arguments);
    buffer->length += length;
}

void rft_put_format(rft_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    rft_put_format_list(buffer, format, arguments);
    va_end(arguments);
}

bool rft_slice_holds(rft_slice slice, const char *part) {
    return memmem(slice.at, slice.length, part, strlen(part)) != NULL;
}

char *rft_lowered(rft_arena *arena, const char *text) {
    char *copy = rft_copy(arena, text);
    for (char *at = copy; at && *at; at++)
        *at = rft_lower(*at);
    return copy;
}

char *rft_format(rft_arena *arena, const char *format, ...) {
    rft_buffer buffer = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    rft_put_format_list(&buffer, format, arguments);
    va_end(arguments);
    return buffer.bytes;
}

void rft_put_real(rft_buffer *buffer, double value) {
    if (fabs(value) < 1e18 && value == trunc(value)) {
        rft_put_format(buffer, "%lld", (long long)value);
        return;
    }
    char digits[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (precision == 17 || strtod(digits, NULL) == value)
            break;
    }
    rft_put(buffer, digits);
}

rft_slice rft_as_utf8(rft_arena *arena, rft_slice text) {
    if (rft_utf8_is_valid(text.at, text.length))
        return text;
    rft_buffer mended = {.arena = arena};
    for (const char *at = text.at, *end = at + text.length; at < end;) {
        char bytes[4];
        size_t length = rft_utf8_encode(rft_utf8_next(&at, end), bytes);
        rft_put_slice(&mended, (rft_slice){bytes, length});
    }
    return rft_buffer_slice(&mended);
}
