package e2e

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// Azure Cache for Redis runs Redis 6.0. These tests keep out what it lacks, going
// by what a newer server's COMMAND DOCS says of each command and option.

// manual maps a command, in lower case, to what the server says of it.
type manual map[string]commandDoc

type commandDoc struct {
	since string
	// words maps its subcommands and options to the version that added them.
	words map[string]string
}

func tooNew(since string) bool { return since > "6.0.99" || strings.Index(since, ".") > 1 }

func readManual(t *testing.T) manual {
	s := testenv.Real(t, testenv.On(testenv.Standalone))
	if strings.HasPrefix(s.Nodes()[0].Info("server", "redis_version"), "6.") {
		t.Skip("COMMAND DOCS came with Redis 7")
	}
	m := manual{}
	for name, doc := range fields(s.Nodes()[0].Do("COMMAND", "DOCS").Val()) {
		command := commandDoc{since: fmt.Sprint(fields(doc)["since"]), words: map[string]string{}}
		command.addOptions(fields(doc), command.since)
		for full, sub := range fields(fields(doc)["subcommands"]) {
			command.words[strings.TrimPrefix(full, name+"|")] = fmt.Sprint(fields(sub)["since"])
		}
		m[name] = command
	}
	return m
}

// fields reads a RESP2 map, which is a list of names and values.
func fields(reply any) map[string]any {
	list, _ := reply.([]any)
	m := map[string]any{}
	for pair := range slices.Chunk(list, 2) {
		m[fmt.Sprint(pair[0])] = pair[1]
	}
	return m
}

func (c commandDoc) addOptions(doc map[string]any, since string) {
	if own, ok := doc["since"].(string); ok {
		since = own
	}
	if word, ok := doc["token"].(string); ok {
		c.words[strings.ToLower(word)] = since
	}
	arguments, _ := doc["arguments"].([]any)
	for _, argument := range arguments {
		c.addOptions(fields(argument), since)
	}
}

// judge returns what Redis 6.0 lacks of a command and the literal words after it.
func (m manual) judge(command string, words ...string) (faults []string) {
	doc, known := m[strings.ToLower(command)]
	if !known {
		return []string{command + " is no command of this server"}
	}
	if tooNew(doc.since) {
		return []string{command + " came with " + doc.since}
	}
	for _, word := range words {
		if since := doc.words[strings.ToLower(word)]; tooNew(since) {
			faults = append(faults, command+" "+word+" came with "+since)
		}
	}
	return faults
}

var (
	luaComment = regexp.MustCompile(`(?m)--.*$`)
	luaString  = regexp.MustCompile(`'[^'\n]*'|"[^"\n]*"`)
	luaAPI     = regexp.MustCompile(`\b(?:redis|server)\.\w+|^#!`)
	oldLuaAPI  = []string{"redis.call", "redis.pcall", "redis.sha1hex", "redis.error_reply", "redis.status_reply", "redis.log"}
)

func luaStrings(text string) []string {
	found := luaString.FindAllString(text, -1)
	for i, quoted := range found {
		found[i] = quoted[1 : len(quoted)-1]
	}
	return found
}

func (m manual) judgeLua(text string) (faults []string) {
	text = luaComment.ReplaceAllString(text, "")
	for _, at := range luaAPI.FindAllStringIndex(text, -1) {
		name, arguments := text[at[0]:at[1]], bracketed(text[at[1]:])
		switch words := luaStrings(arguments); {
		case !slices.Contains(oldLuaAPI, name):
			faults = append(faults, name+" is not in the scripting of Redis 6.0")
		case !strings.HasSuffix(name, "call"):
		case strings.IndexAny(arguments, `'"`) == 1:
			faults = append(faults, m.judge(words[0], words[1:]...)...)
		default: // The command is computed, so it may be any that the script names in capitals.
			for _, word := range luaStrings(text) {
				if _, known := m[strings.ToLower(word)]; known && word == strings.ToUpper(word) {
					faults = append(faults, m.judge(word, words...)...)
				}
			}
		}
	}
	return faults
}

// bracketed returns the start of text, up to where its first bracket closes.
func bracketed(text string) string {
	depth := 0
	for i, c := range text {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 {
			return text[:i]
		}
	}
	return text
}

// judgeGo looks at Command("get", …), Do(ctx, "get", …), go-redis's Get(ctx, …)
// and scripts in string literals.
func (m manual) judgeGo(t *testing.T, text string) (faults []string) {
	if !strings.Contains(text, `go-redis/v9"`) && !strings.Contains(text, `clients/store"`) && !strings.Contains(text, "package store") {
		return nil
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	require.NoError(t, err)
	for node := range ast.Preorder(file) {
		if script := literal(node); strings.Contains(script, "redis.call(") || strings.Contains(script, "redis.pcall(") {
			faults = append(faults, m.judgeLua(script)...)
		}
		call, ok := node.(*ast.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		method, ok := call.Fun.(*ast.SelectorExpr)
		if !ok {
			continue
		}
		var words []string
		for _, argument := range call.Args {
			words = append(words, literal(argument))
		}
		switch name, withContext := method.Sel.Name, fmt.Sprint(call.Args[0]) == "ctx"; {
		case name == "Command" && words[0] != "" && fmt.Sprint(method.X) != "exec":
			faults = append(faults, m.judge(words[0], words[1:]...)...)
		case name == "Do" && withContext && len(words) > 1 && words[1] != "":
			faults = append(faults, m.judge(words[1], words[2:]...)...)
		case withContext:
			// go-redis names its methods Command or CommandOption.
			for cut := len(name); cut > 0; cut-- {
				if _, known := m[strings.ToLower(name[:cut])]; known && (cut == len(name) || name[cut] < 'a') {
					faults = append(faults, m.judge(name[:cut], append(words, name[cut:])...)...)
					break
				}
			}
		}
	}
	return faults
}

func literal(node ast.Node) string {
	if lit, ok := node.(*ast.BasicLit); ok && lit.Kind == token.STRING {
		return lit.Value[1 : len(lit.Value)-1]
	}
	return ""
}

func TestNoSourceUsesWhatRedis60Lacks(t *testing.T) {
	t.Parallel()
	m, root, scripts := readManual(t), testenv.Root(t), 0
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", "bench", "node_modules", "testenv", "chaos"}, entry.Name()) {
			return fs.SkipDir // These are not part of the product.
		}
		lua := strings.HasSuffix(path, ".lua")
		if !lua && (!strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go")) {
			return nil
		}
		text, err := os.ReadFile(path)
		if lua {
			scripts++
			assert.Empty(t, m.judgeLua(string(text)), path)
		} else {
			assert.Empty(t, m.judgeGo(t, string(text)), path)
		}
		return err
	}))
	assert.NotZero(t, scripts)
}

func TestTheRedis60CheckCatchesEachKindOfUse(t *testing.T) {
	t.Parallel()
	m := readManual(t)
	for _, script := range []string{
		"redis.call('SMISMEMBER', key, unpack(ids))",
		"redis.call('PEXPIRE', entry(i),\n  bound(i), 'LT')",
		`redis.pcall("set", key, value, "get")`,
		"redis.call('ZRANGE', key, 0, now, 'BYSCORE')",
		"local command = fast and 'GETDEL' or 'GET'\nredis.call(command, key)",
		"redis.call('HEXPIRE', key, 1, 'FIELDS', 1, id)",
		"if redis.acl_check_cmd('GET', key) then end",
		"#!lua flags=allow-oom\nreturn 1",
	} {
		assert.Len(t, m.judgeLua(script), 1, script)
	}
	for _, statement := range []string{
		`s.Command("getex", keys)`,
		`s.Command("set", keys, value, "pxat", at)`,
		`pipe.Do(ctx, "cluster", "shards")`,
		`client.GetDel(ctx, key)`,
		`client.ExpireLT(ctx, key, ttl)`,
		`client.ClusterShards(ctx)`,
		`NewScript("return redis.call('COPY', KEYS[1], KEYS[2])")`,
	} {
		assert.Len(t, m.judgeGo(t, "package store\nfunc _() { "+statement+" }"), 1, statement)
	}
}

// go-redis sends commands of its own, which no source file shows.
func TestNoServerIsSentWhatRedis60Lacks(t *testing.T) {
	t.Parallel()
	m := readManual(t)
	onEach(t, []testenv.Topology{testenv.Standalone, testenv.Sentinel, testenv.Cluster}, func(t *testing.T, on testenv.Option) {
		r := rigOn(t, brisk, testenv.Real(t, on)) // An ACL would keep commands out of the count.
		r.Store.DoAll("CONFIG", "RESETSTAT")
		replica := r.Start()
		require.Equal(t, 1, replica.Read("read").Version())
		replica.Accept("c")
		replica.AwaitIdle() // The harness's own cluster client would be counted too.

		for _, node := range r.Store.Primaries() {
			stats := node.Client.Info(t.Context(), "commandstats").Val()
			require.Contains(t, stats, "cmdstat_")
			for _, name := range regexp.MustCompile(`cmdstat_([\w-]+)\|?([\w-]*):`).FindAllStringSubmatch(stats, -1) {
				assert.Empty(t, m.judge(name[1], name[2]))
			}
			// An older server would not know the command at all.
			assert.Empty(t, node.Info("errorstats", "errorstat_ERR"))
		}
	})
}
