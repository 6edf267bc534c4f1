-- `:Baton`: its subcommands, their flags and their completion.
require("baton.wiring")

local agents = require("baton.agents")
local approval = require("baton.approval")
local chat = require("baton.chat")
local context = require("baton.context")
local handoff = require("baton.handoff")
local input = require("baton.input")
local plugins = require("baton.plugins")
local prompt = require("baton.prompt")
local recall = require("baton.recall")
local quota = require("baton.quota")
local rewind = require("baton.rewind")
local server = require("baton.server")
local session = require("baton.session")
local sessions = require("baton.sessions")
local task = require("baton.task")
local windows = require("baton.windows")

local M = {}

local HANDOFF_FLAGS = { "--pick", "--preview", "--new-session", "--no-model", "--task", "--budget=" }

---The flags and fixed words that each subcommand takes.
local WORDS = {
	agent = { "--preview" },
	allow = { "always" },
	compact = {
		"--preview",
		"--method=soft",
		"--method=handoff",
		"--method=shake",
		"--method=extract",
		"--method=remote",
		"--method=snapcompact",
	},
	diff = { "--pick" },
	handoff = HANDOFF_FLAGS,
	launch = { "copy" },
	preview = HANDOFF_FLAGS,
	recall = { "--thread", "--file" },
	rewind = { "--undo" },
}

local TAKES_FILE = { attach = true, export = true, resume = true }

---Each runs as a task, with the text after its name and the lines of the range.
---@type table<string, fun(text: string, selection?: baton.Selection)>
local subcommands = {
	cancel = session.stop,
	compactions = context.open_compaction,
	context = context.show_usage,
	delete = sessions.delete,
	detach = input.detach,
	export = sessions.export,
	grants = agents.revoke_grant,
	mode = agents.choose_mode,
	model = agents.choose_model,
	new = session.create,
	paste = prompt.paste_image,
	restart = server.restart,
	resume = sessions.resume,
	review = approval.review,
	sessions = sessions.pick,
	unpin = context.unpin,
}

---@param call vim.api.keyset.create_user_command.command_args
function M.run(call)
	local name, text = vim.trim(call.args):match("^(%S*)%s*(.*)$")
	local subcommand = subcommands[name ~= "" and name or "toggle"]
	if not subcommand then
		chat.say(("There is no :Baton %s. See :help :Baton"):format(name), "error")
		return
	end
	local selection
	if call.range > 0 then
		local lines = vim.api.nvim_buf_get_lines(0, call.line1 - 1, call.line2, false)
		selection = { text = table.concat(lines, "\n"), startLine = call.line1, endLine = call.line2 }
	end
	task.run(subcommand, text, selection)
end

---@param lead string The word being typed.
---@param line string The command line up to the cursor.
---@return string[]
function M.complete(lead, line)
	local name = line:match("B%a*%s+(%S+)%s")
	if TAKES_FILE[name] or line:match("recall%s+%-%-file%s") then
		return vim.fn.getcompletion(lead, "file")
	end
	local choices = name and (WORDS[name] or {}) or vim.fn.sort(vim.tbl_keys(subcommands))
	return vim.tbl_filter(function(choice)
		return vim.startswith(choice, lead)
	end, choices)
end

---Reads the leading flags: `--no-model --budget=900` becomes `{ noModel = true, budget = 900 }`.
---@param text string
---@param known string[]
---@param rest_field? string The field that gets the text after the flags.
---@return table options
local function parse(text, known, rest_field)
	local options = {}
	while vim.startswith(text, "--") do
		local flag, value, rest = text:match("^(%-%-[^%s=]*=?)(%S*)%s*(.*)$")
		if not (vim.list_contains(known, flag) or vim.list_contains(known, flag .. value)) then
			chat.fail(("There is no flag %s%s. Use %s"):format(flag, value, table.concat(known, ", ")))
		end
		local field = flag:match("^%-%-([^=]*)"):gsub("%-(%l)", string.upper)
		options[field] = value == "" or tonumber(value) or value
		text = rest
	end
	if rest_field then
		options[rest_field] = text
	end
	return options
end

---@return string uri
local function edited_document()
	return vim.uri_from_bufnr(windows.edited_buffer())
end

function subcommands.toggle(_, selection)
	if chat.window() and not selection then
		chat.close()
	else
		subcommands.chat("", selection)
	end
end

function subcommands.chat(text, selection)
	if selection then
		prompt.attach_selection(selection)
	end
	if text == "" then
		chat.start_typing()
		session.ensure()
	else
		chat.open()
		prompt.send(text)
	end
end

function subcommands.attach(name, selection)
	if selection then
		prompt.attach_selection(selection)
	else
		prompt.attach_file(name)
	end
	chat.open()
	session.ensure()
end

function subcommands.edit()
	prompt.edit()
end

function subcommands.withdraw()
	prompt.withdraw()
end

function subcommands.retry()
	prompt.send_command("/retry")
end

function subcommands.recall(text)
	-- Any other flag is a word to search for.
	local flag, rest = text:match("^(%-%-%S+)%s*(.*)$")
	if flag == "--file" then
		recall.file(rest)
	else
		recall.search(flag == "--thread" and rest or text, flag == "--thread")
	end
end

function subcommands.rewind(text)
	if parse(text, WORDS.rewind).undo then
		rewind.undo()
	else
		rewind.pick()
	end
end

function subcommands.agent(text)
	local options = parse(text, WORDS.agent, "name")
	if options.preview then
		agents.preview(options.name)
	else
		agents.choose(options.name)
	end
end

function subcommands.allow(text)
	approval.answer(text == "always" and "allow_always" or "allow_once")
end

function subcommands.refuse(reason)
	approval.answer("reject_once", reason)
end

function subcommands.handoff(text)
	handoff.hand_off(parse(text, HANDOFF_FLAGS, "focus"))
end

function subcommands.preview(text)
	subcommands.handoff("--preview " .. text)
end

function subcommands.compact(text)
	handoff.compact(parse(text, WORDS.compact, "focus"))
end

for _, name in ipairs({ "accept", "discard", "continue" }) do
	subcommands[name] = function()
		handoff.execute("baton." .. name, { uri = edited_document() })
	end
end

function subcommands.go(agent)
	local problem = quota.go(agent)
	if problem then
		chat.fail(problem)
	end
end

function subcommands.launch(name)
	handoff.launch(edited_document(), name)
end

function subcommands.undo()
	session.tell("undo")
end

function subcommands.diff(text)
	context.compare_compactions(parse(text, WORDS.diff).pick)
end

function subcommands.pin(text, selection)
	context.pin(selection and selection.text or text)
end

function subcommands.install(names)
	plugins.change("install", names)
end

function subcommands.uninstall(names)
	plugins.change("uninstall", names)
end

function subcommands.setup()
	agents.set_up_model()
end

function subcommands.settings()
	agents.edit_settings()
end

function subcommands.doctor()
	server.call("baton/doctor")
end

return M
