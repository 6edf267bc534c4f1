-- The sessions of this folder: choosing, resuming, exporting and deleting one.
local ask = require("baton.ask")
local chat = require("baton.chat")
local server = require("baton.server")
local session = require("baton.session")
local state = require("baton.state")
local styled = require("baton.styled")

local M = {}

local TITLE_WIDTH = 50

---@param only_batons? boolean
---@return {session: string, agent: string, title: string, detail: string, earlier: boolean}[] sessions Newest first.
local function list(only_batons)
	return vim.tbl_filter(function(each)
		return not only_batons or each.agent:lower() == "baton"
	end, server.call("baton/session/list", { session = state.id }).sessions)
end

---@param prompt string
---@param only_batons? boolean
---@return string session
function M.choose(prompt, only_batons)
	return ask.select(list(only_batons), {
		prompt = prompt,
		none = "No sessions were found for this folder.",
		describe = function(each)
			local title = (each.earlier and "↳ " or "") .. each.title
			return styled.dotted(styled.fit(title, TITLE_WIDTH), each.detail)
		end,
	}).session
end

---@param id string
local function open(id)
	chat.open(true) -- It shows the progress of an import, and takes Esc.
	session.load(id)
end

---@param name string An id or the path of a log. If it is empty, the newest Baton session is meant.
function M.resume(name)
	if name == "" then
		local newest = list(true)[1] or chat.fail("This folder has no Baton session. Try :Baton sessions")
		open(newest.session)
	else
		open(vim.uv.fs_realpath(vim.fs.normalize(name)) or name)
	end
end

function M.pick()
	open(M.choose("Go on with which session?"))
end

---@param given string A path. If it is empty, the user is asked for one.
function M.export(given)
	local id = session.ensure()
	local name = ask.text(given, { prompt = "Export to: ", default = ("baton-%s.md"):format(id), completion = "file" })
	if name == "" then
		return
	end
	local path = vim.fs.abspath(vim.fs.normalize(name))
	local exists = vim.fn.filereadable(path) == 1
	if exists then
		ask.confirm(name .. " exists already.", "Replace it")
	end
	session.call("export", { session = id, path = path, overwrite = exists })
end

function M.delete()
	local id = M.choose("Delete which session?", true)
	server.call("baton/session/delete", { session = id, dryRun = true })
	ask.confirm("Delete it and its documents for good?", "Delete")
	local message = server.call("baton/session/delete", { session = id }).message
	if id == state.id then
		session.replace()
	end
	chat.say(message)
end

return M
