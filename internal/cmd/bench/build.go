package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zrelink/zrelink/internal/toolchain"
)

// builder compiles and links for one target.
type builder struct {
	target
	gccVersion string
	// cache holds compiled objects between runs, and scratch everything else.
	cache, scratch string
	// startup is the objects that every program needs.
	startup []string
}

func newBuilder(tg target, scratch string) (*builder, error) {
	userCache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	b := &builder{target: tg, cache: filepath.Join(userCache, "zrelink", "bench"), scratch: scratch}
	if err := os.MkdirAll(b.headers(), 0o755); err != nil {
		return nil, err
	}
	for _, name := range []string{"stb", "xxhash.h"} {
		if err := os.Symlink(filepath.Join("/usr/include", name), filepath.Join(b.headers(), name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	if b.gccVersion, err = output(tg.GCCCommand("--version")...); err != nil {
		return nil, err
	}
	if tg.BareMetal() {
		source, err := b.writeScratch("reset.c", []byte(toolchain.CortexMReset))
		if err != nil {
			return nil, err
		}
		reset, err := b.compile(source, "-Os")
		if err != nil {
			return nil, err
		}
		b.startup = []string{reset}
	}
	return b, nil
}

// headers is a folder with the libraries' headers, and none of the host's C library.
func (b *builder) headers() string { return filepath.Join(b.cache, "include") }

// writeScratch puts a file in a folder of its own, and returns its path.
func (b *builder) writeScratch(name string, contents []byte) (string, error) {
	folder, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, name)
	return path, os.WriteFile(path, contents, 0o644)
}

// compile returns the path of an object in the cache. The key holds the
// preprocessed source, so that a changed header counts too.
func (b *builder) compile(source string, flags ...string) (string, error) {
	return b.compileWith(b.GCCCommand(), source, flags...)
}

func (b *builder) compileWith(compiler []string, source string, flags ...string) (string, error) {
	gcc := slices.Concat(compiler, []string{"-I", b.headers()}, flags)
	preprocessed, err := output(append(gcc, "-E", "-P", source)...)
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(fmt.Append(nil, b.gccVersion, gcc, preprocessed))
	object := filepath.Join(b.cache, fmt.Sprintf("%x.o", key))
	if _, err := os.Stat(object); err == nil {
		return object, nil
	}
	// An interrupted compiler must not leave half an object under the key.
	partial := fmt.Sprintf("%s.%d", object, os.Getpid())
	if _, err := output(append(gcc, "-c", source, "-o", partial)...); err != nil {
		return "", err
	}
	return object, os.Rename(partial, object)
}

func (b *builder) compileLibrary(w workload, levelFlag string) (string, error) {
	return b.compile(w.source(), levelFlag, "-g", "-DNDEBUG", "-DLIBRARY")
}

func (b *builder) compileDriver(w workload) (string, error) { return b.compile(w.source(), "-Os") }

// link returns the path of a new program.
func (b *builder) link(inputs ...string) (string, error) {
	image, err := b.writeScratch("program.elf", nil)
	if err != nil {
		return "", err
	}
	_, err = output(b.LinkCommand(image, append(inputs, b.startup...)...)...)
	return image, err
}
